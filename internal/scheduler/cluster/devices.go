package cluster

import (
	v1 "k8s.io/api/core/v1"
	"k8s.io/dynamic-resource-allocation/resourceclaim"
	fwk "k8s.io/kube-scheduler/framework"
	schedutil "k8s.io/kubernetes/pkg/scheduler/util"

	"headroom.internal/headroom/internal/model/lessons"
	"headroom.internal/headroom/internal/model/resources"
	"headroom.internal/headroom/internal/state/stock"
)

// DeviceKinds returns a function that tells which kinds of DRA device a pod asks for. A claim that is not there yet adds none.
func DeviceKinds(handle fwk.Handle) func(*v1.Pod) []lessons.DeviceKind {
	if handle.SharedDRAManager() == nil {
		return func(*v1.Pod) []lessons.DeviceKind { return nil }
	}
	claims, profile := handle.SharedInformerFactory().Resource().V1().ResourceClaims().Lister(), stock.Of(handle)
	return func(pod *v1.Pod) (kinds []lessons.DeviceKind) {
		for i := range pod.Spec.ResourceClaims {
			if name, _, _ := resourceclaim.Name(pod, &pod.Spec.ResourceClaims[i]); name != nil {
				if claim, err := claims.ResourceClaims(pod.Namespace).Get(*name); err == nil {
					kinds = append(kinds, lessons.KindsOf(claim)...)
				}
			}
		}
		for name, amount := range resources.Of(pod) {
			if amount > 0 && schedutil.IsDRAExtendedResourceName(name) {
				if class := profile.DeviceClass(name); class != "" {
					kinds = append(kinds, lessons.ClassKind(class))
				}
			}
		}
		return kinds
	}
}
