// Package resources measures what a pod takes from a node, in plain integers.
package resources

import (
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"
)

// Amounts are millicores for cpu, and whole units for every other resource.
type Amounts map[v1.ResourceName]int64

// Of is what the kubelet's fit check charges for a pod, its slot under "pods" included.
// During a resize that is the larger of what the kubelet has granted and what is in effect.
func Of(pod *v1.Pod) Amounts {
	amounts := FromList(resourcehelper.PodRequests(asGranted(pod), resourcehelper.PodResourcesOptions{
		UseStatusResources: true,
		InPlacePodLevelResourcesVerticalScalingEnabled: true,
	}))
	amounts[v1.ResourcePods] = 1
	return amounts
}

// asGranted makes upstream's helper leave out the spec of a pod whose resize is deferred, as it does if the resize
// is infeasible. The kubelet admits new pods against the sizes that it has granted.
func asGranted(pod *v1.Pod) *v1.Pod {
	if !resourcehelper.IsPodResizeDeferred(pod) {
		return pod
	}
	granted := *pod
	granted.Status.Conditions = []v1.PodCondition{{Type: v1.PodResizePending, Reason: v1.PodReasonInfeasible}}
	return &granted
}

// FromList converts a resource list.
func FromList(list v1.ResourceList) Amounts {
	amounts := make(Amounts, len(list)+1)
	for name, quantity := range list {
		amounts[name] = Value(name, quantity)
	}
	return amounts
}

// Value converts one quantity.
func Value(name v1.ResourceName, quantity resource.Quantity) int64 {
	if name == v1.ResourceCPU {
		return quantity.MilliValue()
	}
	return quantity.Value()
}

// Add adds other in place.
func (a Amounts) Add(other Amounts) {
	for name, amount := range other {
		a[name] += amount
	}
}

// Names are the resources in alphabetical order.
func (a Amounts) Names() []v1.ResourceName { return slices.Sorted(maps.Keys(a)) }
