package nodes

import (
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
)

// Compact makes a pod smaller before it enters a cache, where nobody may change it. A running pod's spec and status
// repeat its requests up to eight times, each in a map of 700 bytes, and afterwards they share one.
func Compact(pod *v1.Pod) {
	pod.ManagedFields = nil
	distinct := make([]v1.ResourceList, 0, mostDistinct)
	share := func(list *v1.ResourceList) {
		if len(*list) == 0 {
			return
		}
		if i := slices.IndexFunc(distinct, func(seen v1.ResourceList) bool { return maps.EqualFunc(seen, *list, identical) }); i >= 0 {
			*list = distinct[i]
		} else if len(distinct) < mostDistinct {
			distinct = append(distinct, *list)
		}
	}
	shareBoth := func(r *v1.ResourceRequirements) {
		if r != nil {
			share(&r.Requests)
			share(&r.Limits)
		}
	}
	for c := range podutil.ContainerIter(&pod.Spec, podutil.InitContainers|podutil.Containers) {
		shareBoth(&c.Resources)
	}
	for _, statuses := range [...][]v1.ContainerStatus{pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses} {
		for i := range statuses {
			share(&statuses[i].AllocatedResources)
			shareBoth(statuses[i].Resources)
		}
	}
	share(&pod.Status.AllocatedResources)
	shareBoth(pod.Status.Resources)
}

// mostDistinct bounds the comparisons for a pod of very many containers.
const mostDistinct = 16

// identical is stricter than equal amounts, so that the pod also prints as before.
func identical(a, b resource.Quantity) bool { return a == b }
