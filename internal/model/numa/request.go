package numa

import (
	"unique"

	v1 "k8s.io/api/core/v1"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/model/refusal"
)

// RequestedPolicy is the topology policy that a pod's annotation asks for, or empty.
func RequestedPolicy(pod *v1.Pod) string { return pod.Annotations[names.PolicyAnnotation] }

// KnownPolicy tells whether a kubelet has a topology policy of that name. The empty name means none.
func KnownPolicy(name string) bool {
	_, known := policyByName[name]
	return known
}

// Under returns a pod that is admitted only where a kubelet with the named policy would admit it too.
// It returns the pod itself, which may be nil, for a policy that never rejects a pod.
func (p *Pod) Under(name string) *Pod {
	if p == nil || policyByName[name] < restricted {
		return p
	}
	strict := *p
	strict.requested, strict.podLevel = policyByName[name], p.podLevel.Under(name)
	// A plain shape starts with the length of a container's name, which is below 64, so it never equals this one.
	strict.shape = Shape(unique.Make(name + unique.Handle[string](p.shape).Value()))
	return &strict
}

// Requests tells whether the pod asks to be aligned, and whether each container must then lie in a single zone.
func (p *Pod) Requests() (alignment, oneZone bool) {
	return p != nil && p.requested >= restricted, p != nil && p.requested == singleZone
}

// The reasons why a node cannot promise alignment to any pod. Each follows the node's name in a sentence.
const (
	FoundPolicyNone = "has the topology policy none"
	FoundNoReport   = "does not report its NUMA zones"
	// FoundDoubt is followed by the doubt.
	FoundDoubt = "cannot be judged, for the doubt "
)

// NotAligned is the verdict on a pod that asks for alignment, of a node that cannot promise it.
func NotAligned(source refusal.Source, found string) Verdict {
	return Verdict{Outcome: Refused, Refusals: []refusal.Refusal{{Cause: refusal.NotAligned, Source: source, Requested: true, Found: found}}}
}

// laxerThan tells whether the kubelet might admit the pod without the alignment that it asks for.
func (m *machine) laxerThan(p *Pod) bool { return p != nil && p.requested > m.policy }

// checkRequest notes the first container whose best preferred hint, which is 0 if there is none, would not pass the
// policy that the pod asks for. The attempt goes on, as the kubelet does.
func (a *attempt) checkRequest(zones mask) {
	oneZone := a.pod.requested == singleZone
	if !a.laxerThan(a.pod) || a.unmet.Cause != "" || zones != 0 && (!oneZone || zones.Width() == 1) {
		return
	}
	a.oneZone = oneZone
	a.explainAsks()
	a.oneZone, a.unmet = false, a.refusal
	a.unmet.Reason, a.unmet.Requested = "", true
}

// meetsRequest follows a run in which the kubelet admitted the pod.
func (a *attempt) meetsRequest() bool {
	if a.unmet.Cause != "" {
		a.refusal = a.unmet
	}
	return a.unmet.Cause == ""
}
