package admission

import (
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	configv1 "headroom.internal/headroom/pkg/apis/config/v1"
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

// Profile is what the guard and the kubectl plugin must know of a scheduler's profile in order to answer as it does.
// A scheduler publishes it as JSON, which programs of other releases read.
type Profile struct {
	Name string `json:"name"`
	// A plugin that the profile disables is off.
	NodeAdmission    configv1.Mode `json:"nodeAdmission"`
	RejectionBackoff configv1.Mode `json:"rejectionBackoff"`
	QuotaHeadroom    configv1.Mode `json:"quotaHeadroom"`
	// ZonePacking is empty for a profile that does not choose among nodes by their zones.
	ZonePacking configv1.Strategy `json:"zonePacking,omitempty"`
	// IgnoredByFit is what the stock NodeResourcesFit ignores. IgnoredByAdmission is what NodeAdmission ignores besides.
	IgnoredByFit       Ignored `json:"ignoredByFit,omitzero"`
	IgnoredByAdmission Ignored `json:"ignoredByAdmission,omitzero"`
	// Autoscaler is the one that the profile asks for nodes, if any.
	Autoscaler configv1.Autoscaler `json:"autoscaler,omitempty"`
}

// DefaultProfile is the profile of a scheduler that was given no configuration.
func DefaultProfile(name string) Profile {
	return Profile{Name: name, NodeAdmission: configv1.Enforce, RejectionBackoff: configv1.Enforce, QuotaHeadroom: configv1.Enforce, ZonePacking: configv1.Pack}
}

// Policy is the profile's policy, given which resources DRA backs and the cluster's RuntimeClasses.
func (p Profile) Policy(backedByDRA func(v1.ResourceName) bool, classes RuntimeClasses) Policy {
	return Policy{
		Ignored:         func(name v1.ResourceName) bool { return p.IgnoredByFit.Has(name) || p.IgnoredByAdmission.Has(name) },
		BackedByDRA:     backedByDRA,
		RuntimeClasses:  classes,
		AlignsOnRequest: true,
	}
}

// Ignored lists extended resources by name, and by the prefix before their slash.
type Ignored struct {
	Resources []string `json:"resources,omitempty"`
	Groups    []string `json:"groups,omitempty"`
}

// Has tells whether a resource is listed.
func (i Ignored) Has(name v1.ResourceName) bool {
	group, _, _ := strings.Cut(string(name), "/")
	return slices.Contains(i.Resources, string(name)) || slices.Contains(i.Groups, group)
}
