package hold

import (
	"hash/maphash"
	"sync"
	"sync/atomic"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

const (
	// Waking bypasses the queue's backoff, so a pod that keeps being woken in vain waits longer each time.
	firstPause, longestPause = 100 * time.Millisecond, 4 * time.Second
	// abandonedAfter drops the ticket of a pod whose end was missed. The queue retries a waiting pod every five minutes.
	abandonedAfter = 20 * time.Minute
)

// keys is a fixed-size set of names. It may seem to hold a name that it does not, which costs one needless try.
type keys [32]atomic.Uint64

var seed = maphash.MakeSeed()

func (k *keys) slot(name string) (*atomic.Uint64, uint64) {
	hash := maphash.String(seed, name)
	return &k[hash/64%uint64(len(k))], 1 << (hash % 64)
}

func (k *keys) add(name string) {
	word, bit := k.slot(name)
	word.Or(bit)
}

func (k *keys) has(name string) bool {
	word, bit := k.slot(name)
	return word.Load()&bit != 0
}

// Ticket is one scheduling attempt of one pod. It is safe for concurrent use.
type Ticket struct {
	heldBy  keys
	reasons sync.Map
	waits   atomic.Bool
	retry   atomic.Pointer[time.Time]

	pod     *v1.Pod
	entered time.Time
	// waitingSince is the start of the first in a row of attempts that all met a wait.
	waitingSince time.Time

	// The rest belongs to the room's lock.
	pause   time.Duration
	changed [len(keys{})]uint64
	woken   bool
}

// Hold notes what holds the pod: a node or a namespace, and why.
func (t *Ticket) Hold(key, reason string) {
	t.heldBy.add(key)
	if _, noted := t.reasons.Load(reason); !noted {
		t.reasons.Store(reason, struct{}{})
	}
}

// Room is the pods that one plugin may be holding. It wakes them on the changes that the scheduling queue
// has no event for: new facts, the end of a lesson or of a wait, a quota.
type Room struct {
	changed keys

	mu      sync.Mutex
	tickets map[types.UID]*Ticket
}

// NewRoom returns an empty room.
func NewRoom() *Room { return &Room{tickets: map[types.UID]*Ticket{}} }

// Enter starts an attempt. Call it before reading any state: a change from then on is not lost,
// even if it comes before the call to Hold.
func (r *Room) Enter(pod *v1.Pod, now time.Time) *Ticket {
	ticket := &Ticket{pod: pod, entered: now, waitingSince: now, pause: firstPause}
	r.mu.Lock()
	defer r.mu.Unlock()
	if last := r.tickets[pod.UID]; last != nil {
		if now.Sub(last.entered) < 2*longestPause {
			ticket.pause = min(2*last.pause, longestPause)
		}
		if last.waits.Load() {
			ticket.waitingSince = last.waitingSince
		}
	}
	r.tickets[pod.UID] = ticket
	return ticket
}

// Leave forgets a pod that is bound, deleted or of no more concern.
func (r *Room) Leave(pod types.UID) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if ticket := r.tickets[pod]; ticket != nil {
		ticket.waits.Store(false) // A member that has found a node gives its group no reason to wait.
	}
	delete(r.tickets, pod)
}

// Holds tells whether the key held the pod in its last attempt.
func (r *Room) Holds(pod types.UID, key string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	ticket := r.tickets[pod]
	return ticket != nil && ticket.heldBy.has(key)
}

// Changed notes a change that may free the pods which the key holds. It never blocks.
func (r *Room) Changed(key string) { r.changed.add(key) }

// Retry has the held pods of a namespace tried again.
func (r *Room) Retry(namespace string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, ticket := range r.tickets {
		if ticket.pod.Namespace == namespace {
			ticket.retryAt(ticket.entered)
		}
	}
}

// Due returns the pods to try again, in the form that the queue takes. Call it several times a second.
func (r *Room) Due(now time.Time) map[string]*v1.Pod {
	r.mu.Lock()
	defer r.mu.Unlock()
	var changed [len(keys{})]uint64
	for i := range changed {
		changed[i] = r.changed[i].Swap(0)
	}
	due := map[string]*v1.Pod{}
	for uid, ticket := range r.tickets {
		retry := ticket.retry.Load()
		waited, freed := now.Sub(ticket.entered), retry != nil && !now.Before(*retry)
		for i := range changed {
			ticket.changed[i] |= changed[i]
			freed = freed || ticket.changed[i]&ticket.heldBy[i].Load() != 0
		}
		switch {
		case waited > abandonedAfter:
			delete(r.tickets, uid)
		case freed && !ticket.woken && waited >= ticket.pause:
			ticket.woken, due[string(uid)] = true, ticket.pod
		}
	}
	return due
}
