package admission

import (
	"slices"

	v1 "k8s.io/api/core/v1"
)

// Policy is what the scheduler that places a pod knows, and what it leaves to others.
// The zero value is for a pod that meets only its kubelet.
type Policy struct {
	// Ignored tells whether the scheduler's profile ignores an extended resource.
	Ignored func(v1.ResourceName) bool
	// BackedByDRA tells whether a DeviceClass provides a resource, which it does on nodes that have none of their own.
	BackedByDRA func(v1.ResourceName) bool
	// RuntimeClasses, if set, also keeps the pod off a node that would admit it and never start it. That is of use
	// only to a pod that can go elsewhere.
	RuntimeClasses RuntimeClasses
	// AlignsOnRequest also keeps the pod off a node that would admit it without the alignment that it asks for.
	AlignsOnRequest bool
	// StockFiltersPassed skips the checks of room, ports, affinity and taints, which the stock filters make too.
	StockFiltersPassed bool
}

// BoundPolicy is that of a pod's kubelet, which leaves to DRA the extended resources that the pod's status maps to a claim.
func BoundPolicy(pod *v1.Pod) Policy {
	return Policy{BackedByDRA: func(name v1.ResourceName) bool {
		status := pod.Status.ExtendedResourceClaimStatus
		return status != nil && slices.ContainsFunc(status.RequestMappings,
			func(m v1.ContainerExtendedResourceRequest) bool { return m.ResourceName == string(name) })
	}}
}

// forPod sets the profile aside for a pod that the guard handed over, which was pinned and so had no profile.
// DRA still counts, since a scheduler now makes the pod's claims.
func (policy Policy) forPod(p *Pod) Policy {
	if p.handedOver {
		return Policy{BackedByDRA: policy.BackedByDRA}
	}
	return policy
}
