// Package resources measures what a pod takes from a node, in plain integers.
package resources

import (
	"maps"
	"math"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"
)

// Amounts are millicores for cpu, and whole units for every other resource.
type Amounts map[v1.ResourceName]int64

// Most stands for every amount that is too large for an int64. No node has that much.
const Most = math.MaxInt64

// Of is what the kubelet's fit check charges for a pod, its slot under "pods" included.
// During a resize that is the larger of what the kubelet has granted and what is in effect.
//
// A kubelet lets a request such as cpu: 1e16 overflow, and may then admit the pod. Of counts such a pod as
// the kubelet does, since its true size would close the node to everyone else.
func Of(pod *v1.Pod) Amounts { return measure(pod, charged) }

func charged(name v1.ResourceName, quantity resource.Quantity) int64 {
	return max(0, quantity.ScaledValue(unitOf(name)))
}

// Asked is like Of, for a pod that looks for a node: a request that would overflow counts as Most.
func Asked(pod *v1.Pod) Amounts { return measure(pod, Value) }

func measure(pod *v1.Pod, value func(v1.ResourceName, resource.Quantity) int64) Amounts {
	requests := requestsOf(pod)
	amounts := make(Amounts, len(requests)+1)
	for name, quantity := range requests {
		amounts[name] = value(name, quantity)
	}
	amounts[v1.ResourcePods] = 1
	return amounts
}

// requestsOf spares most pods the comparison of spec and status, since it is asked of every pod on a node at each bind.
// The caller must not change the result.
func requestsOf(pod *v1.Pod) v1.ResourceList {
	spec := &pod.Spec
	// A resize changes the generation.
	if pod.Generation != 1 || slices.ContainsFunc(pod.Status.Conditions, isAboutResize) {
		return resourcehelper.PodRequests(asGranted(pod), resourcehelper.PodResourcesOptions{
			UseStatusResources: true,
			InPlacePodLevelResourcesVerticalScalingEnabled: true,
		})
	}
	if len(spec.Containers) == 1 && len(spec.InitContainers) == 0 && spec.Resources == nil && spec.Overhead == nil {
		return spec.Containers[0].Resources.Requests
	}
	return resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
}

func isAboutResize(c v1.PodCondition) bool {
	return c.Type == v1.PodResizePending || c.Type == v1.PodResizeInProgress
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

// Value converts one quantity, and stops at Most.
func Value(name v1.ResourceName, quantity resource.Quantity) int64 {
	unit := unitOf(name)
	// The margin covers the rounding of the approximation.
	if quantity.AsApproximateFloat64() >= 0.999*Most*math.Pow10(int(unit)) {
		return Most
	}
	return quantity.ScaledValue(unit)
}

func unitOf(name v1.ResourceName) resource.Scale {
	if name == v1.ResourceCPU {
		return resource.Milli
	}
	return 0
}

// Add adds other in place. A sum stops at Most.
func (a Amounts) Add(other Amounts) {
	for name, amount := range other {
		a.add(name, amount)
	}
}

// AddPod is Add(Of(pod)), and makes no garbage for most pods.
func (a Amounts) AddPod(pod *v1.Pod) {
	for name, quantity := range requestsOf(pod) {
		a.add(name, charged(name, quantity))
	}
	a.add(v1.ResourcePods, 1)
}

func (a Amounts) add(name v1.ResourceName, amount int64) {
	if sum := a[name]; amount > 0 && sum > Most-amount {
		a[name] = Most
	} else {
		a[name] = sum + amount
	}
}

// Names are the resources in alphabetical order.
func (a Amounts) Names() []v1.ResourceName { return slices.Sorted(maps.Keys(a)) }
