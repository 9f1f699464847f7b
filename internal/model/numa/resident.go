package numa

import (
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"
)

// NewResident is NewPod for a pod that is already on a node. It counts the pod at the size that the kubelet has
// granted, because the spec may hold a resize that the kubelet has put off or will never make.
func NewResident(pod *v1.Pod) *Pod {
	if !concernsManagers(pod) {
		return nil
	}
	pending := resourcehelper.IsPodResizeInfeasible(pod) || resourcehelper.IsPodResizeDeferred(pod)
	granted := *pod
	granted.Spec.InitContainers = grantedContainers(pod.Spec.InitContainers, pod.Status.InitContainerStatuses, pending)
	granted.Spec.Containers = grantedContainers(pod.Spec.Containers, pod.Status.ContainerStatuses, pending)
	if pod.Spec.Resources != nil {
		granted.Spec.Resources = grantedToPod(pod, pending)
	}
	if pod.Status.StartTime == nil {
		// Until the kubelet has admitted the pod, a later one could take the zone that it asked for.
		return NewPod(&granted).Under(RequestedPolicy(pod))
	}
	return NewPod(&granted)
}

// resizable are the resources that a resize can change.
var resizable = [...]v1.ResourceName{v1.ResourceCPU, v1.ResourceMemory}

// grantedContainers returns the containers as they are, unless one was granted something other than its spec.
func grantedContainers(containers []v1.Container, statuses []v1.ContainerStatus, pending bool) []v1.Container {
	if len(statuses) == 0 && !pending {
		return containers
	}
	byName := make(map[string]*v1.ContainerStatus, len(statuses))
	for i := range statuses {
		byName[statuses[i].Name] = &statuses[i]
	}
	var granted []v1.Container
	for i := range containers {
		wanted := &containers[i].Resources
		var requests, limits v1.ResourceList
		switch status := byName[containers[i].Name]; {
		case status != nil && status.AllocatedResources != nil:
			requests, limits = status.AllocatedResources, status.AllocatedResources
			if status.Resources != nil {
				limits = status.Resources.Limits
			}
			if sameSize(wanted.Requests, requests) && !pending {
				continue
			}
		case status != nil && status.Resources != nil:
			requests, limits = status.Resources.Requests, status.Resources.Limits
		case !pending:
			continue
		default:
			// The kubelet reports no size for a container that it has not created yet. The spec may be the size
			// that it turned down, so the container counts for no CPU and no memory.
		}
		if granted == nil {
			granted = slices.Clone(containers)
		}
		granted[i].Resources.Requests, granted[i].Resources.Limits = resized(wanted.Requests, requests), resized(wanted.Limits, limits)
	}
	if granted == nil {
		return containers
	}
	return granted
}

// grantedToPod returns the pod-level resources that the kubelet has granted.
func grantedToPod(pod *v1.Pod, pending bool) *v1.ResourceRequirements {
	if pod.Status.AllocatedResources == nil && !pending {
		return pod.Spec.Resources
	}
	granted := pod.Spec.Resources.DeepCopy()
	for _, name := range resizable {
		if _, wanted := granted.Requests[name]; !wanted {
			continue
		}
		// The status includes the overhead, which no manager pins. With no status the amount is zero.
		amount := pod.Status.AllocatedResources[name].DeepCopy()
		if !amount.IsZero() {
			amount.Sub(pod.Spec.Overhead[name])
		}
		granted.Requests[name] = amount
	}
	return granted
}

func sameSize(a, b v1.ResourceList) bool {
	return !slices.ContainsFunc(resizable[:], func(name v1.ResourceName) bool { return !a[name].Equal(b[name]) })
}

// resized returns a copy of the list with the CPU and memory of size.
func resized(list, size v1.ResourceList) v1.ResourceList {
	out := v1.ResourceList{}
	maps.Copy(out, list)
	for _, name := range resizable {
		delete(out, name)
		if amount, ok := size[name]; ok {
			out[name] = amount
		}
	}
	return out
}

// mayHaveBeenResized tells whether a pod runs with a spec that has changed since it was created. The managers
// allocate only when they admit a pod, so even a resize that the kubelet has granted pins nothing.
func mayHaveBeenResized(pod *v1.Pod) bool {
	return pod.Generation > 1 && pod.Status.Phase == v1.PodRunning
}
