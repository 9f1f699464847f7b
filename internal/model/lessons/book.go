// Package lessons remembers what kubelets have rejected, and which pods should therefore stay off which nodes.
//
// A lesson holds the pods that it covers until its wait ends or a change could have cured its cause.
// Then one pod, the probe, may try. If it starts the lesson is gone, and if it is rejected the wait doubles.
// A lesson that nobody probes is forgotten after as long again.
package lessons

import (
	"maps"
	"slices"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

const (
	// MostPerNode bounds a node's lessons. The namespace with the most loses its oldest.
	MostPerNode = 256
	// probeTimeout lets another pod try when nothing is heard of a probe.
	probeTimeout = 30 * time.Second
	// unreportedWait is how long the Failed pod may take to follow the news that a pod has ended.
	unreportedWait = 5 * time.Second
)

// Backoff is the first wait and its cap.
type Backoff struct{ Initial, Max time.Duration }

// Scene is the node at the time of a rejection.
type Scene struct {
	Node *v1.Node
	// Residents are the pods that were bound to it, without the rejected one.
	Residents []*v1.Pod
	// Informed tells whether the node's agent was reporting.
	Informed bool
}

// Book holds the lessons of every node. It is safe for concurrent use.
type Book struct {
	backoff Backoff
	relaxed func(node string)

	mu    sync.RWMutex
	nodes map[string][]*lesson
	// swept is the time up to which the ends of waits have been announced.
	swept time.Time
}

// NewBook returns an empty book. It calls relaxed, under its lock, when a node may take a pod that it held.
func NewBook(backoff Backoff, relaxed func(node string)) *Book {
	return &Book{backoff: backoff, relaxed: relaxed, nodes: map[string][]*lesson{}}
}

// Len is the number of lessons.
func (b *Book) Len() (n int) {
	b.mu.RLock()
	defer b.mu.RUnlock()
	for _, lessons := range b.nodes {
		n += len(lessons)
	}
	return n
}

// Nodes are the nodes that have a lesson.
func (b *Book) Nodes() []string {
	b.mu.RLock()
	defer b.mu.RUnlock()
	return slices.Collect(maps.Keys(b.nodes))
}

// Empty tells whether no node has a lesson.
func (b *Book) Empty() bool {
	b.mu.RLock()
	defer b.mu.RUnlock()
	return len(b.nodes) == 0
}

// Learn takes in a rejection that happened at the given time. Old ones must come oldest first.
func (b *Book) Learn(pod *Pod, r Rejection, scene Scene, at time.Time) {
	l, node := newLesson(pod, r, scene), scene.Node.Name
	l.wait = b.backoff.Initial
	b.mu.Lock()
	defer b.mu.Unlock()
	if i := slices.IndexFunc(b.nodes[node], func(known *lesson) bool { return known.topic == l.topic }); i >= 0 {
		switch known := b.nodes[node][i]; {
		case known.forgotten(at):
		case known.cured || at.Before(known.until): // One of a burst, or a try that a change invited.
			l.wait = known.wait
		default:
			l.wait = min(2*known.wait, b.backoff.Max)
		}
		b.nodes[node] = slices.Delete(b.nodes[node], i, i+1)
	}
	l.until = at.Add(l.wait)
	b.add(node, l)
}

// Suspect briefly holds pods like one that ended before it started. Its replacement can arrive before its reason does.
func (b *Book) Suspect(pod *Pod, now time.Time) {
	t := topic{namespace: pod.object.Namespace, aspect: whole, shape: pod.shapes[whole](), unreported: pod.object.UID}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.add(pod.object.Spec.NodeName, &lesson{topic: t, reason: Unreported, until: now.Add(unreportedWait)})
}

// Reported ends the suspicion about a pod, and its turn as a probe. Call it after Learn.
func (b *Book) Reported(node string, pod types.UID) {
	b.update(node, func(l *lesson) change {
		switch pod {
		case l.unreported:
			return dropped
		case l.probe:
			l.probe = ""
			return loosened
		}
		return unchanged
	})
}

func (b *Book) add(node string, l *lesson) {
	lessons := append(b.nodes[node], l)
	if len(lessons) > MostPerNode {
		counts, oldest := map[string]int{}, 0
		for _, known := range lessons {
			counts[known.namespace]++
		}
		for i, known := range lessons {
			if counts[known.namespace] > counts[lessons[oldest].namespace] {
				oldest = i
			}
		}
		lessons = slices.Delete(lessons, oldest, oldest+1)
	}
	b.nodes[node] = lessons
}

// Check tells whether a lesson keeps the pod off the node.
func (b *Book) Check(node string, pod *Pod, occupancy Occupancy, now time.Time) (Hold, bool) {
	b.mu.RLock()
	defer b.mu.RUnlock()
	for _, l := range b.nodes[node] {
		if now.Before(l.until) || l.probing(now) && l.probe != pod.object.UID {
			if hold, held := l.predicts(pod, occupancy); held {
				return hold, true
			}
		}
	}
	return Hold{}, false
}

// Doubts tells whether evicting pods from the node for this pod would be a guess: the kubelet
// may reject it all the same, or a shortfall that has since ended may cost more victims.
func (b *Book) Doubts(node string, pod *Pod, now time.Time) (Hold, bool) {
	b.mu.RLock()
	defer b.mu.RUnlock()
	for _, l := range b.nodes[node] {
		explained := l.kind == shortfallLesson && l.unseen == 0
		if !explained && !l.cured && !l.forgotten(now) && l.covers(pod) {
			return Hold{Reason: l.reason, Message: l.message}, true
		}
	}
	return Hold{}, false
}

// Place makes a pod that is being sent to the node the probe of each lesson that no longer holds it.
func (b *Book) Place(node string, pod *Pod, occupancy Occupancy, now time.Time) {
	b.update(node, func(l *lesson) change {
		if _, predicted := l.predicts(pod, occupancy); predicted && !now.Before(l.until) && !l.probing(now) {
			l.probe, l.probeSince = pod.object.UID, now
		}
		return unchanged
	})
}

// Sweep announces the waits that have ended, and forgets what is too old. Call it every second or so.
func (b *Book) Sweep(now time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for node := range b.nodes {
		b.updateLocked(node, func(l *lesson) change {
			switch {
			case l.probe != "" && !l.probing(now):
				l.probe = ""
				return loosened
			case l.forgotten(now):
				return dropped
			case l.until.After(b.swept) && !l.until.After(now):
				return loosened
			}
			return unchanged
		})
	}
	b.swept = now
}

func (l *lesson) probing(now time.Time) bool {
	return l.probe != "" && now.Sub(l.probeSince) < probeTimeout
}

// forgotten waits out a probe's time even after the probe has gone, since its rejection may be on its way.
func (l *lesson) forgotten(now time.Time) bool {
	return !now.Before(l.until.Add(l.wait)) && (l.unreported != "" || now.Sub(l.probeSince) >= probeTimeout)
}

// change is what an event did to a lesson.
type change uint8

const (
	unchanged change = iota
	loosened
	dropped
)

func (b *Book) update(node string, apply func(*lesson) change) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.updateLocked(node, apply)
}

func (b *Book) updateLocked(node string, apply func(*lesson) change) {
	lessons, known := b.nodes[node]
	if !known {
		return
	}
	relaxed := false
	lessons = slices.DeleteFunc(lessons, func(l *lesson) bool {
		c := apply(l)
		relaxed = relaxed || c != unchanged
		return c == dropped
	})
	if b.nodes[node] = lessons; len(lessons) == 0 {
		delete(b.nodes, node)
	}
	if relaxed {
		b.relaxed(node)
	}
}
