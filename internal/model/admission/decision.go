package admission

import (
	"slices"
	"time"

	"headroom.internal/headroom/internal/model/numa"
	"headroom.internal/headroom/internal/model/refusal"
)

// Outcome is what should become of a pod on a node.
type Outcome uint8

const (
	// Admit means that nothing which is known stands in the way.
	Admit Outcome = iota
	// Refuse means that the kubelet would reject the pod or never start it, that the room is promised to another,
	// or that the pod would not get the alignment that it asks for.
	Refuse
	// Wait means that the pod fits, but that it or another may be rejected if it goes before the pods on their way
	// have arrived. No pod is evicted for a wait.
	Wait
	// Unknown never holds a pod.
	Unknown
)

func (o Outcome) String() string { return [...]string{"Admit", "Refuse", "Wait", "Unknown"}[o] }

// DoubtOverdue is the doubt about a node that has not accounted for its pods in flight within LongestWait.
const DoubtOverdue = "overdue"

// LongestWait is how long after its latest bind a node may keep pods waiting for its report.
const LongestWait = time.Minute

// Decision is an outcome with its grounds.
type Decision struct {
	Outcome Outcome
	// Refusals has every shortage, in the order in which the kubelet would meet them. A wait has one entry.
	Refusals []refusal.Refusal
	// Placement has the zones chosen and the room left, for an admitted pod that takes something from a zone.
	Placement numa.Placement
	// FollowsMembers marks a pod that must not reach the node before the larger members of its group.
	FollowsMembers bool
	// Doubt says why the node's zones could not be judged. It is one of a few fixed words.
	Doubt string
	// Until is when a wait ends at the latest. It is zero while that cannot be told, as before a bind has been stored.
	Until time.Time
}

// Holds tells whether the pod should stay off the node.
func (d Decision) Holds() bool { return d.Outcome == Refuse || d.Outcome == Wait }

// Proven tells whether the kubelet is known to reject the pod, or never to start it.
func (d Decision) Proven() bool {
	return d.Outcome == Refuse && slices.ContainsFunc(d.Refusals, func(r refusal.Refusal) bool { return r.Cause != refusal.Promised && !r.Requested })
}

// First is the refusal that the kubelet would report, or the zero value if nothing holds the pod.
func (d Decision) First() refusal.Refusal {
	if len(d.Refusals) == 0 {
		return refusal.Refusal{}
	}
	return d.Refusals[0]
}

// Hardest prefers a refusal that no eviction cures, so that a scheduler does not preempt in vain.
func (d Decision) Hardest() refusal.Refusal {
	if i := slices.IndexFunc(d.Refusals, func(r refusal.Refusal) bool { return !r.Evictable }); i >= 0 {
		return d.Refusals[i]
	}
	return d.First()
}

// At is the decision at a given time, when a wait may have run out.
func (d Decision) At(now time.Time) Decision {
	if d.Outcome == Wait && !d.Until.IsZero() && !now.Before(d.Until) {
		return Decision{Outcome: Unknown, Doubt: DoubtOverdue, FollowsMembers: d.FollowsMembers}
	}
	return d
}
