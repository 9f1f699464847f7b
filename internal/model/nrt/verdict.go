package nrt

import (
	"slices"

	"headroom.internal/headroom/internal/model/numa"
	"headroom.internal/headroom/internal/model/refusal"
	"headroom.internal/headroom/internal/model/zoneset"
)

// withOtherShortages lists a refusal, and after it those that would remain if the pod did not ask for its resource.
func (v *View) withOtherShortages(first refusal.Refusal, pod *numa.Pod) []refusal.Refusal {
	r, totals, refusals := v.report, v.totals, []refusal.Refusal{first}
	var buffer [3]claim
	claims := r.claims(buffer[:0], pod)
	for i := r.poolOf(first.Resource); i >= 0; {
		totals[i] = beyondAny
		for c := range claims {
			claims[c].need[i] = 0
		}
		why, short := v.disproveClaims(claims, pod)
		if !short {
			why, short = r.shortage(&totals, pod)
		}
		if !short || slices.ContainsFunc(refusals, func(known refusal.Refusal) bool { return known.Resource == why.Resource }) {
			break
		}
		refusals, i = append(refusals, why), r.poolOf(why.Resource)
	}
	return refusals
}

// Place gives each container the first zones that will do, in the node's likeliest state. It returns nothing under a
// lenient policy, where the sums do not tell where a pod goes.
func (v *View) Place(pod *numa.Pod) (chosen uint64, left []numa.ZoneUsage) {
	r := v.report
	if !r.strict || r.doubt != "" {
		return 0, nil
	}
	free := slices.Clone(v.possible()[0])
	for _, c := range r.lastingClaims(pod) {
		zones, found := r.firstFit(free, &c)
		if !found {
			return 0, nil
		}
		free.take(&c, zones)
		chosen |= zoneset.IDs(zones, r.zones)
	}
	return chosen, r.usage(free)
}
