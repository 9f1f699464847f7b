package admission

import (
	"cmp"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"headroom.internal/headroom/internal/model/numa"
)

// Shares is what a pod on the node holds in each zone. Only facts tell that: an exporter gives sums.
func (k Knowledge) Shares(pod *v1.Pod) []numa.Share {
	return k.SharesOf(cmp.Or(types.UID(pod.Annotations[v1.MirrorPodAnnotationKey]), pod.UID))
}

// SharesOf is Shares for the UID by which the kubelet knows a pod.
func (k Knowledge) SharesOf(uid types.UID) []numa.Share {
	if k.Facts == nil {
		return nil
	}
	return k.Facts.zones.Shares(uid)
}

// KnowledgeAfter is what would be known once the node had admitted a pod and reported it. Where that cannot be told it
// is what is known now, by which the pod is in flight.
func (n *Node) KnowledgeAfter(pod *v1.Pod) Knowledge {
	known := n.knowledge
	if known.Facts == nil {
		return known
	}
	if zones := known.Facts.zones.After(n.pods, pod); zones != nil {
		facts := *known.Facts
		facts.zones, known.Facts = zones, &facts
	}
	return known
}
