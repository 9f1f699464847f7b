package admission

import (
	"cmp"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"headroom.internal/headroom/internal/model/numa"
)

// Shares is what a pod on the node holds in each zone. Only facts tell that: an exporter gives sums.
func (k Knowledge) Shares(pod *v1.Pod) []numa.Share {
	return k.SharesOf(kubeletUID(pod))
}

// SharesOf is Shares for the UID by which the kubelet knows a pod.
func (k Knowledge) SharesOf(uid types.UID) []numa.Share {
	if k.Facts == nil {
		return nil
	}
	return k.Facts.zones.Shares(uid)
}

// kubeletUID is the UID by which the kubelet knows a pod. A static pod's differs from its mirror's.
func kubeletUID(pod *v1.Pod) types.UID {
	return cmp.Or(types.UID(pod.Annotations[v1.MirrorPodAnnotationKey]), pod.UID)
}
