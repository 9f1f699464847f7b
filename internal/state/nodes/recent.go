package nodes

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// recentSpan is far more than the watches on running and on Failed pods ever differ by.
const recentSpan = time.Minute

// recent remembers one bit about each pod for at least recentSpan. It keeps two generations and drops the older whole.
type recent struct {
	mu             sync.Mutex
	current, older map[types.UID]bool
	since          time.Time
}

func (r *recent) put(pod types.UID, bit bool, now time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if now.Sub(r.since) > recentSpan {
		r.current, r.older, r.since = map[types.UID]bool{}, r.current, now
	}
	r.current[pod] = bit
}

func (r *recent) get(pod types.UID) (bit, known bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if bit, known = r.current[pod]; !known {
		bit, known = r.older[pod]
	}
	return bit, known
}
