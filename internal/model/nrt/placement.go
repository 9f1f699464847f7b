package nrt

import (
	"slices"

	"headroom.internal/headroom/internal/model/numa"
	"headroom.internal/headroom/internal/model/refusal"
	"headroom.internal/headroom/internal/model/zoneset"
)

// MaySplit implements numa.Placer.
func (v *View) MaySplit() bool { return v.report.bestEffort }

// Place gives each container the first zones that will do, in the node's likeliest state.
func (v *View) Place(pod *numa.Pod) numa.Landing {
	r := v.report
	if r.doubt != "" {
		return numa.Landing{}
	}
	before := v.likeliest()
	after := slices.Clone(before)
	zones, aligned := r.land(after, pod)
	landing := numa.Landing{Zones: zoneset.IDs(zones, r.zones), Before: r.usage(before), After: r.usage(after)}
	switch {
	case zones == 0, r.strict && !aligned:
		return numa.Landing{}
	case r.unmanaged():
		landing.Alignment = numa.Unmanaged
	case !aligned:
		landing.Alignment = numa.Split
	}
	return landing
}

// Outlook is the node's likeliest state, as for Place.
func (v *View) Outlook() numa.Outlook {
	r := v.report
	if r.doubt != "" {
		return numa.Outlook{}
	}
	return numa.Outlook{Zones: r.usage(v.likeliest()), Unmanaged: r.unmanaged()}
}

// likeliest is the room that the node most likely has. Under a lenient policy nothing can be proved of where the
// unreported pods lie, so the possible rooms leave them out, and this guesses.
func (v *View) likeliest() room {
	free := v.first()
	if v.report.strict || len(v.unreported) == 0 {
		return free
	}
	free = slices.Clone(free)
	for _, pod := range v.unreported {
		v.report.land(free, numa.NewResident(pod))
	}
	return free
}

// land takes a pod's lasting claims out of the room. One that cannot be aligned takes from all zones.
func (r *reading) land(free room, pod *numa.Pod) (zones zoneset.Set, aligned bool) {
	aligned = true
	for _, c := range r.lastingClaims(pod) {
		set, found := r.firstFit(free, &c)
		if !found || r.unmanaged() {
			set, aligned = zoneset.Set(1<<len(r.zones)-1), len(r.zones) == 1
		}
		for i := range free {
			free[i].Drain(set, c.need[i])
		}
		zones |= set
	}
	return zones, aligned
}

// laxerThan tells whether the kubelet might admit the pod without the alignment that it asks for.
func (r *reading) laxerThan(pod *numa.Pod) bool {
	alignment, oneZone := pod.Requests()
	return alignment && !r.strict || oneZone && !r.singleZone
}

// checkRequest holds a pod that the kubelet would admit, unless the sums show that it will be aligned as it asks.
func (v *View) checkRequest(pod *numa.Pod, kubelet numa.Verdict) numa.Verdict {
	asked := v.report.reading
	switch {
	case kubelet.Outcome == numa.Unknown:
		return numa.NotAligned(refusal.Topology, numa.FoundDoubt+kubelet.Doubt)
	case asked.unmanaged() && len(asked.zones) != 1:
		return numa.NotAligned(refusal.Topology, numa.FoundPolicyNone)
	}
	asked.strict = true
	_, asked.singleZone = pod.Requests()
	claims := asked.claims(nil, pod)
	if likeliest := v.likeliest(); !asked.fitsInTurn(likeliest, claims) {
		why := asked.explain(likeliest, claims)
		if why.Reason, why.Requested = "", true; len(pod.Containers) == 1 {
			why.Container = ""
		}
		return numa.Verdict{Outcome: numa.Refused, Refusals: []refusal.Refusal{why}}
	}
	if v.wary && !asked.fitsInTurn(v.sure, claims) {
		return numa.Verdict{Outcome: numa.Wait, Refusals: []refusal.Refusal{{Cause: refusal.InFlight, Source: refusal.Topology}}}
	}
	return kubelet
}

// fitsInTurn tells whether each claim finds zones when it takes the first that will do, as the kubelet does.
func (r *reading) fitsInTurn(free room, claims []claim) bool {
	free = slices.Clone(free)
	for i := range claims {
		set, found := r.firstFit(free, &claims[i])
		if !found {
			return false
		}
		if !claims[i].passing {
			free.take(&claims[i], set)
		}
	}
	return true
}

// unmanaged tells whether the topology manager's policy is none.
func (r *reading) unmanaged() bool { return !r.strict && !r.bestEffort }
