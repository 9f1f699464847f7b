package admission

import (
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"headroom.internal/headroom/internal/model/numa"
	"headroom.internal/headroom/internal/model/refusal"
)

// align asks the model of the topology, CPU, memory and device managers.
func (n *Node) align(p *Pod, policy Policy) Decision {
	if p.aligned == nil {
		return Decision{}
	}
	var verdict numa.Verdict
	switch zones := n.Zones(); {
	case policy.AlignsOnRequest && p.unknownPolicy != "":
		r := refusal.Refusal{Cause: refusal.UnknownPolicy, Source: refusal.API, Requested: true, Subject: p.unknownPolicy}
		return Decision{Outcome: Refuse, Refusals: []refusal.Refusal{r}}
	case policy.AlignsOnRequest && zones != nil:
		verdict = zones.Admit(p.requesting)
	case policy.AlignsOnRequest && p.RequestsAlignment():
		verdict = numa.NotAligned(refusal.API, numa.FoundNoReport)
	case zones != nil:
		verdict = zones.Admit(p.aligned)
	}
	// The model's refusals belong to it, so they are copied before any is dropped.
	refusals := slices.DeleteFunc(slices.Clone(verdict.Refusals), func(r refusal.Refusal) bool { return n.leftToUpstream(policy, r.Resource) })
	switch {
	case verdict.Outcome == numa.Unknown:
		return Decision{Outcome: Unknown, Doubt: verdict.Doubt}
	case len(refusals) == 0:
		return Decision{Placement: verdict.Placement}
	case verdict.Outcome == numa.Wait:
		return Decision{Outcome: Wait, Refusals: refusals, Until: n.reportDue()}
	}
	markLasting(refusals, n.Zones())
	return Decision{Outcome: Refuse, Refusals: refusals}
}

// reportDue is when the node should have accounted for all its pods. It is zero if one of them is still being bound,
// and for an exporter's report, whose waits the store of reports ends.
func (n *Node) reportDue() time.Time {
	if n.Source() != refusal.Facts {
		return time.Time{}
	}
	var latest time.Time
	for _, pod := range n.pods {
		_, scheduled := podutil.GetPodCondition(&pod.Status, v1.PodScheduled)
		if scheduled == nil || scheduled.Status != v1.ConditionTrue {
			return time.Time{}
		}
		if scheduled.LastTransitionTime.After(latest) {
			latest = scheduled.LastTransitionTime.Time
		}
	}
	return latest.Add(LongestWait)
}
