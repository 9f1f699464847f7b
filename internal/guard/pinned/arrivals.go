package pinned

import (
	"slices"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// arrivalTimeout is how long a pod that was let through keeps its room if it never shows up, as when quota refuses it.
const arrivalTimeout = 5 * time.Second

// arrivals are the pinned pods that were let through and have not reached the cache yet.
// A ReplicaSet creates its pods in bursts, so each must be judged with those just before it.
type arrivals struct {
	mu      sync.Mutex
	pending []arrival
}

type arrival struct {
	pod     *v1.Pod
	expires time.Time
}

// admit calls decide with the pods that are on the node or on their way. If decide returns a pod, that one is
// on its way from then on. No other admission comes in between.
func (a *arrivals) admit(node string, now time.Time, cached func(node string) []*v1.Pod, decide func([]*v1.Pod) *v1.Pod) {
	// The cache is read under the lock too, or a pod could move from here to there unseen.
	a.mu.Lock()
	defer a.mu.Unlock()
	a.pending = slices.DeleteFunc(a.pending, func(p arrival) bool { return now.After(p.expires) })
	pods := cached(node)
	for _, p := range a.pending {
		if p.pod.Spec.NodeName == node && !slices.ContainsFunc(pods, hasUID(p.pod.UID)) {
			pods = append(pods, p.pod)
		}
	}
	if pod := decide(pods); pod != nil {
		a.pending = append(a.pending, arrival{pod, now.Add(arrivalTimeout)})
	}
}

// seen is told of each pod once it is in the cache.
func (a *arrivals) seen(pod *v1.Pod) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.pending = slices.DeleteFunc(a.pending, func(p arrival) bool { return p.pod.UID == pod.UID })
}

func hasUID(uid types.UID) func(*v1.Pod) bool {
	return func(pod *v1.Pod) bool { return pod.UID == uid }
}
