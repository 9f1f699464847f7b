package numa

import (
	"slices"

	"headroom.internal/headroom/internal/model/refusal"
)

// Admit judges one more pod, which may be nil.
func (v *View) Admit(pod *Pod) Verdict {
	n := v.node
	if n.laxerThan(pod) && n.policy == policyNone && !n.hasOneZone() {
		return NotAligned(refusal.Facts, FoundPolicyNone)
	}
	a := newAttempt(&n.machine)
	defer a.done()
	verdict := a.admit(v, pod)
	if verdict.Outcome == Unknown && n.laxerThan(pod) {
		return NotAligned(refusal.Facts, FoundDoubt+verdict.Doubt)
	}
	return verdict
}

func (a *attempt) admit(v *View, pod *Pod) Verdict {
	p := a.asSeen(pod)
	switch {
	case p == nil:
		return Verdict{}
	case v.node.doubt != "":
		return unknown(v.node.doubt)
	case p.TooComplex():
		return unknown(DoubtComplexity)
	case a.fullCores && a.hidesReuse(p):
		return unknown(DoubtZones)
	}
	a.allow(maxPodSteps)
	alone := a.judge(v.settled, p)
	switch {
	case alone.outcome == Refused && (!v.hasFlights() || beyondHelp(alone.refusal.Cause)):
		return a.refused(v, p, alone.refusal, v.settled)
	case v.hasFlights() && (alone.outcome != Admitted || !v.hasRoomForAll(p)):
		return a.admitAmongFlights(v, pod, alone)
	case alone.outcome == Unknown:
		return unknown(alone.doubt)
	}
	return Verdict{Placement: NewPlacement(v, pod)}
}

// admitAmongFlights judges a pod whose fate may depend on the pods in flight.
func (a *attempt) admitAmongFlights(v *View, pod *Pod, alone finding) Verdict {
	p, doubt := a.asSeen(pod), DoubtComplexity
	if !v.complexInFlight {
		s := newSearch(a)
		defer s.done()
		switch s.judge(v, p) {
		case Admitted:
			return Verdict{Placement: NewPlacement(v, pod)}
		case Refused:
			return a.refused(v, p, a.refusal, s.endStates()...)
		case Wait:
			return a.wait()
		case Unknown:
			doubt = DoubtSteps
		}
	}
	// The search proved nothing, so only a simpler proof can still hold the pod.
	a.allow(maxSampleSteps)
	switch {
	case a.endless:
		return unknown(DoubtCPUPick)
	case alone.outcome == Refused && onlyWorsens(&alone.refusal, p):
		return a.refused(v, p, alone.refusal, v.settled)
	case !v.complexInFlight && a.harmsInSomeOrder(v, p):
		return a.wait()
	}
	return unknown(doubt)
}

// beyondHelp tells that a refusal stands whatever other pods come or go.
func beyondHelp(cause refusal.Cause) bool {
	switch cause {
	case refusal.PartialCore, refusal.FractionalMemory, refusal.PageSize, refusal.SharedPool:
		return true
	}
	return false
}

// onlyWorsens tells that a refusal stands whatever other pods come first, since they can only take more. That does
// not hold for a later container's shortage in a zone: other pods can send an earlier container elsewhere.
func onlyWorsens(r *refusal.Refusal, p *Pod) bool {
	switch r.Cause {
	case refusal.ExclusiveCPUs, refusal.DeviceShortage, refusal.NoHealthyDevice:
		return true
	case refusal.ZoneShortage, refusal.PinnedMemory, refusal.WholeCores:
		return r.Container == "" || r.Container == p.Containers[0].Name
	}
	return false
}

func (a *attempt) wait() Verdict {
	reason := refusal.ReasonTopologyAffinity
	if a.policy < restricted {
		reason = refusal.ReasonUnexpected
	}
	return Verdict{Outcome: Wait, Refusals: []refusal.Refusal{{Cause: refusal.InFlight, Reason: reason, Source: refusal.Facts}}}
}

// refused completes the verdict on a pod that fails in each of the states. It finds the next shortage by judging the
// pod without the resources of the earlier ones, and stops when that passes or the steps run out.
func (a *attempt) refused(v *View, p *Pod, r refusal.Refusal, states ...*state) Verdict {
	if blamesDRA(&r, p) {
		return unknown(DoubtDRA)
	}
	verdict, evictable := Verdict{Outcome: Refused}, false
	a.allow(maxPodSteps / 2)
	for more := true; more && !a.waives(r.Resource); r, more = a.failsInAll(states, p) {
		if !blamesDRA(&r, p) {
			evictable = evictable || a.judge(&v.node.bare, p).outcome != Refused
			r.Evictable = evictable
			verdict.Refusals = append(verdict.Refusals, r)
		}
		a.waived = append(a.waived, r.Resource)
	}
	return verdict
}

// failsInAll gives the refusal in the first of the states, if the pod is sure to fail in each.
func (a *attempt) failsInAll(states []*state, p *Pod) (first refusal.Refusal, fails bool) {
	for _, s := range slices.Backward(states) {
		found := a.judge(s, p)
		if found.outcome != Refused {
			return refusal.Refusal{}, false
		}
		first = found.refusal
	}
	return first, true
}

// blamesDRA tells whether the refusal names a device that a ResourceClaim provides.
func blamesDRA(r *refusal.Refusal, p *Pod) bool {
	return slices.ContainsFunc(p.Total.Devices, func(d Amount) bool {
		return d.DRA && (d.Resource == r.Resource || string(d.Resource) == r.Subject)
	})
}
