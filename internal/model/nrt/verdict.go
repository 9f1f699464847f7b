package nrt

import (
	"slices"

	"headroom.internal/headroom/internal/model/numa"
	"headroom.internal/headroom/internal/model/refusal"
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
