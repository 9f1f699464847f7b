package message

import (
	"errors"

	fwk "k8s.io/kube-scheduler/framework"

	"headroom.internal/headroom/internal/model/lessons"
	"headroom.internal/headroom/internal/model/refusal"
)

// The framework counts nodes by the text of their status, so that text is fixed.
// The amounts travel beside it, as the status's error.
type (
	refusedError struct{ refusal.Refusal }
	learntError  struct{ lessons.Hold }
)

func (e refusedError) Error() string { return e.Summary() }
func (learntError) Error() string    { return "node(s) had just rejected a pod like this" }

// Refused is the filter status of a node that is proven to reject the pod.
func Refused(r refusal.Refusal) *fwk.Status {
	code := fwk.UnschedulableAndUnresolvable
	if r.Evictable {
		code = fwk.Unschedulable
	}
	return fwk.NewStatus(code).WithError(refusedError{r})
}

// Learnt is the filter status of a node that a lesson closes to the pod. It rules preemption out.
func Learnt(hold lessons.Hold) *fwk.Status {
	return fwk.NewStatus(fwk.UnschedulableAndUnresolvable).WithError(learntError{hold})
}

// RefusalIn returns the refusal behind a status that Refused made.
func RefusalIn(status *fwk.Status) (refusal.Refusal, bool) {
	e, ok := errors.AsType[refusedError](status.AsError())
	return e.Refusal, ok
}

func holdIn(status *fwk.Status) (lessons.Hold, bool) {
	e, ok := errors.AsType[learntError](status.AsError())
	return e.Hold, ok
}
