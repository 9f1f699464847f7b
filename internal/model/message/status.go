package message

import (
	"errors"
	"hash/maphash"

	fwk "k8s.io/kube-scheduler/framework"

	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/model/lessons"
	"headroom.internal/headroom/internal/model/refusal"
)

// The framework counts nodes by the text of their status, so that text is fixed.
// The amounts travel beside it, as the status's error.
type (
	refusedError struct {
		refusal.Refusal
		// all has every refusal of the node, the one above included.
		all []refusal.Refusal
	}
	learntError struct{ lessons.Hold }
)

func (e *refusedError) Error() string { return e.Summary() }

func (e learntError) Error() string {
	if e.Reason == lessons.Unprepared {
		return "node(s) had failed to prepare devices for a pod like this"
	}
	return "node(s) had just rejected a pod like this"
}

// Held is the filter status of a node that a decision keeps the pod off.
// Preemption tries the node only if evictions could cure every refusal, and never for a wait.
func Held(d admission.Decision) *fwk.Status {
	r, code := d.Hardest(), fwk.UnschedulableAndUnresolvable
	if d.Outcome == admission.Refuse && r.Evictable {
		code = fwk.Unschedulable
	}
	return fwk.NewStatus(code).WithError(&refusedError{r, d.Refusals})
}

// Learnt is the filter status of a node that a lesson closes to the pod. It rules preemption out.
func Learnt(hold lessons.Hold) *fwk.Status {
	return fwk.NewStatus(fwk.UnschedulableAndUnresolvable).WithError(learntError{hold})
}

// RefusalIn returns the refusal behind a status that Held made.
func RefusalIn(status *fwk.Status) (refusal.Refusal, bool) {
	if e, ok := errors.AsType[*refusedError](status.AsError()); ok {
		return e.Refusal, true
	}
	return refusal.Refusal{}, false
}

// refusalsIn is RefusalIn for all the refusals of the node.
func refusalsIn(status *fwk.Status) []refusal.Refusal {
	if e, ok := errors.AsType[*refusedError](status.AsError()); ok {
		return e.all
	}
	return nil
}

func holdIn(status *fwk.Status) (lessons.Hold, bool) {
	e, ok := errors.AsType[learntError](status.AsError())
	return e.Hold, ok
}

var meaningSeed = maphash.MakeSeed()

// Meaning is equal, within one process, for statuses that differ only in their amounts.
func Meaning(status *fwk.Status) uint64 {
	type meaning struct {
		code                             fwk.Code
		reasons                          uint64
		refusals                         int
		resource, subject, kubeletReason string
	}
	m := meaning{code: status.Code()}
	for _, reason := range status.Reasons() {
		m.reasons += maphash.String(meaningSeed, reason) // A sum, because their order is arbitrary.
	}
	if r, ok := RefusalIn(status); ok {
		m.resource, m.subject, m.refusals = string(r.Resource), r.Subject, len(refusalsIn(status))
	} else if hold, ok := holdIn(status); ok {
		m.resource, m.kubeletReason = string(hold.Resource), hold.Reason
	}
	return maphash.Comparable(meaningSeed, m)
}
