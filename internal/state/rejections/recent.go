package rejections

import (
	"slices"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// recentSpan is far more than the watches on running and on Failed pods ever differ by.
const recentSpan = time.Minute

// recent remembers a value for each pod for at least recentSpan. It keeps two generations and drops the older whole.
type recent[T comparable] struct {
	mu             sync.Mutex
	current, older map[types.UID]T
	since          time.Time
}

func (r *recent[T]) put(pod types.UID, value T, now time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if now.Sub(r.since) > recentSpan {
		r.current, r.older, r.since = map[types.UID]T{}, r.current, now
	}
	r.current[pod] = value
}

func (r *recent[T]) get(pod types.UID) (value T, known bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if value, known = r.current[pod]; !known {
		value, known = r.older[pod]
	}
	return value, known
}

// departureSpan is how long after its deletion a pod may still be the cause of a rejection that we hear of.
const departureSpan = 10 * time.Second

// departures has, by node, the pods that left within departureSpan.
type departures struct {
	mu     sync.Mutex
	byNode map[string][]*v1.Pod
}

func (d *departures) add(pod *v1.Pod) {
	node := pod.Spec.NodeName
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.byNode == nil {
		d.byNode = map[string][]*v1.Pod{}
	}
	d.byNode[node] = append(d.byNode[node], pod)
	time.AfterFunc(departureSpan, func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		if d.byNode[node] = slices.Delete(d.byNode[node], 0, 1); len(d.byNode[node]) == 0 {
			delete(d.byNode, node)
		}
	})
}

func (d *departures) from(node string) []*v1.Pod {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Clone(d.byNode[node])
}
