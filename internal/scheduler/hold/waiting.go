package hold

import (
	"slices"
	"time"

	fwk "k8s.io/kube-scheduler/framework"
)

// Patience is how long a pod waits for a node that has room for it before it may evict pods from another.
const Patience = 30 * time.Second

const ticketsKey = "headroom.Tickets"

// sharedTickets are those of the plugins that may have the pod wait. Preemption's trials share them.
type sharedTickets []*Ticket

func (s sharedTickets) Clone() fwk.StateData { return s }

// Cycle is the state of a pod's scheduling cycle, or of a group's.
type Cycle interface {
	Read(fwk.StateKey) (fwk.StateData, error)
}

func ticketsIn(cycle Cycle) sharedTickets {
	data, _ := cycle.Read(ticketsKey) // Fails only if none has been shared.
	tickets, _ := data.(sharedTickets)
	return tickets
}

// Share lets Waits find the ticket, in the pod's cycle and in its group's. Call it from PreFilter.
func (t *Ticket) Share(cycle fwk.CycleState) {
	cycle.Write(ticketsKey, append(ticketsIn(cycle), t))
	if cycle.IsPodGroupSchedulingCycle() {
		group := cycle.GetPodGroupSchedulingCycle()
		group.Write(ticketsKey, append(ticketsIn(group), t))
	}
}

// Wait notes that a node has room for the pod, and is about to show whether it can take it.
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

// Waits tells whether any ticket that was shared in a cycle waits.
func Waits(cycle Cycle) bool { return slices.ContainsFunc(ticketsIn(cycle), (*Ticket).Waits) }

func (t *Ticket) retryAt(at time.Time) {
	for {
		known := t.retry.Load()
		if known != nil && !at.Before(*known) || t.retry.CompareAndSwap(known, &at) {
			return
		}
	}
}
