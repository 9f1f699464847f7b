package hold

import (
	"time"

	fwk "k8s.io/kube-scheduler/framework"
)

// Patience is how long a pod waits for a node that has room for it before it may evict pods from another.
const Patience = 30 * time.Second

const ticketKey = "headroom.Ticket"

// Clone shares the ticket with preemption's trials, which belong to the same attempt.
func (t *Ticket) Clone() fwk.StateData { return t }

// Share lets Waits find the ticket.
func (t *Ticket) Share(cycle fwk.CycleState) { cycle.Write(ticketKey, t) }

// Wait notes that a node has room for the pod, but must first account for the pods on their way.
// The pod is tried again at until, unless that is zero.
func (t *Ticket) Wait(until time.Time) {
	t.waits.Store(true)
	if !until.IsZero() {
		t.retryAt(until)
	}
	if t.Waits() {
		t.retryAt(t.waitingSince.Add(Patience))
	}
}

// Waits tells whether the pod should evict nobody in this attempt, because a node may take it in a moment.
func (t *Ticket) Waits() bool { return t.waits.Load() && t.entered.Sub(t.waitingSince) < Patience }

// Waits is Ticket.Waits for the ticket that was shared in a cycle, if any.
func Waits(cycle fwk.CycleState) bool {
	ticket, err := cycle.Read(ticketKey)
	return err == nil && ticket.(*Ticket).Waits()
}

func (t *Ticket) retryAt(at time.Time) {
	for {
		known := t.retry.Load()
		if known != nil && !at.Before(*known) || t.retry.CompareAndSwap(known, &at) {
			return
		}
	}
}
