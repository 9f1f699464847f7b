package numa

import (
	v1 "k8s.io/api/core/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
)

// Intent is how plainly a pod's spec shows that it is meant to be pinned.
type Intent uint8

const (
	// Indifferent is an ordinary pod.
	Indifferent Intent = iota
	// Possible is a pod that limits a container to a CPU or more, and requests all of that or has a device.
	Possible
	// Plain is a pod that has hugepages, or asks for a topology policy.
	Plain
)

// IntentOf lets an answer leave pinning out where it would be noise.
func IntentOf(pod *v1.Pod) Intent {
	if policyByName[RequestedPolicy(pod)] != policyNone {
		return Plain
	}
	fixed := func(r *v1.ResourceRequirements) bool {
		return r != nil && r.Limits.Cpu().CmpInt64(1) >= 0 && r.Limits.Cpu().Equal(*r.Requests.Cpu())
	}
	intent := Indifferent
	if fixed(pod.Spec.Resources) {
		intent = Possible
	}
	for c := range podutil.ContainerIter(&pod.Spec, podutil.InitContainers|podutil.Containers) {
		if (&Grant{Lots: lotsOf(c)}).mapsPages() {
			return Plain
		}
		if fixed(&c.Resources) || limitsDevices(c) && c.Resources.Limits.Cpu().CmpInt64(1) >= 0 {
			intent = Possible
		}
	}
	return intent
}
