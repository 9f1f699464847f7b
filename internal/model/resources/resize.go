package resources

import (
	v1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"
)

// Ungranted is what a pod's spec asks for beyond what its kubelet has granted. It is empty unless a resize is pending.
func Ungranted(pod *v1.Pod) Amounts {
	more, granted := Amounts{}, Of(pod)
	for name, amount := range FromList(resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})) {
		if amount > granted[name] {
			more[name] = amount - granted[name]
		}
	}
	return more
}
