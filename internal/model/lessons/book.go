package lessons

import (
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

const (
	// MostPerNode bounds a node's lessons. The namespace with the most loses its oldest.
	MostPerNode = 256
	// probeTimeout is how long a probe may go without starting or being rejected before another pod may try.
	probeTimeout = 30 * time.Second
	// lingeringWait is the first wait after a rejection that a pod which has just left accounts for.
	lingeringWait = 2 * time.Second
	// unreportedWait is how long the kubelet's reason may take to follow the news that a pod has ended.
	unreportedWait = 5 * time.Second
)

// Backoff is the first wait and its cap.
type Backoff struct{ Initial, Max time.Duration }

// Scene is the node at the time of a rejection.
type Scene struct {
	Node *v1.Node
	// Residents are the other pods that the kubelet may have counted.
	Residents []*v1.Pod
	// Departed are the pods that the API has just dropped, and that the kubelet may still have counted.
	Departed []*v1.Pod
	// Informed tells whether the node's agent was reporting.
	Informed bool
}

// Book holds the lessons of one node. The zero value is empty. Check, Expects and Doubts change nothing.
// A method that returns eased reports whether the node may now take a pod that it held.
type Book struct {
	lessons []*lesson
	// swept is the time of the last Sweep, so that the end of each wait is reported once.
	swept time.Time
}

// Len is the number of lessons.
func (b *Book) Len() int { return len(b.lessons) }

// Learn records a rejection. Past rejections must be given oldest first.
func (b *Book) Learn(pod *Pod, r Rejection, scene Scene, backoff Backoff) {
	l := newLesson(pod, r, scene)
	first := backoff.Initial
	if l.explainedBy(scene.Departed, pod, r, scene.Node) {
		first = min(first, lingeringWait)
	}
	b.renew(l, first, backoff)
}

// on returns the lesson on a topic, or nil.
func (b *Book) on(t topic) *lesson {
	if i := slices.IndexFunc(b.lessons, func(known *lesson) bool { return known.topic == t }); i >= 0 {
		return b.lessons[i]
	}
	return nil
}

// renew adds a lesson in the place of any on its topic, and sets its wait.
func (b *Book) renew(l *lesson, first time.Duration, backoff Backoff) {
	l.wait = first
	if known := b.on(l.topic); known != nil {
		switch {
		case known.forgotten(l.learnt):
		case known.cured || l.learnt.Before(known.until):
			// The pod was sent before the lesson was known, or because the node changed. It has not sat out a whole wait.
			l.wait = max(first, known.wait)
		default:
			l.wait = max(first, min(2*known.wait, backoff.Max))
		}
		b.lessons = slices.DeleteFunc(b.lessons, func(other *lesson) bool { return other == known })
	}
	l.until = l.learnt.Add(l.wait)
	b.add(l)
}

// Suspect briefly holds the pods like one that ended before it started.
// Its controller can create the replacement before we learn whether the kubelet rejected it.
func (b *Book) Suspect(pod *Pod, now time.Time) {
	t := topic{namespace: pod.object.Namespace, aspect: amounts, shape: pod.shapes[amounts](), unreported: pod.object.UID}
	if b.on(t) == nil {
		b.add(&lesson{topic: t, reason: Unreported, until: now.Add(unreportedWait)})
	}
}

// Dismiss ends what Suspect or Place began for a pod. If the pod was rejected, call Learn first.
func (b *Book) Dismiss(pod types.UID) (eased bool) {
	return b.update(func(l *lesson) change {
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

// add keeps to MostPerNode in such a way that one namespace's rejections cannot push out another's lessons.
func (b *Book) add(l *lesson) {
	b.lessons = append(b.lessons, l)
	if len(b.lessons) <= MostPerNode {
		return
	}
	counts, oldest := map[string]int{}, 0
	for _, known := range b.lessons {
		counts[known.namespace]++
	}
	for i, known := range b.lessons {
		if counts[known.namespace] > counts[b.lessons[oldest].namespace] {
			oldest = i
		}
	}
	b.lessons = slices.Delete(b.lessons, oldest, oldest+1)
}

// Check tells whether a lesson keeps the pod off the node now.
func (b *Book) Check(pod *Pod, occupancy Occupancy, now time.Time) (Hold, bool) {
	brief := func(l *lesson) bool { return l.wait <= lingeringWait || !now.Before(l.until) }
	holds := func(l *lesson) bool { return now.Before(l.until) || l.probing(now) && l.probe != pod.object.UID }
	if hold, held := b.find(pod, occupancy, func(l *lesson) bool { return holds(l) && !brief(l) }); held {
		return hold, true
	}
	hold, held := b.find(pod, occupancy, holds)
	hold.Brief = held
	return hold, held
}

// Expects tells whether the pod is likely to be rejected. Unlike Check, it still says so once a probe is due.
func (b *Book) Expects(pod *Pod, occupancy Occupancy, now time.Time) (Hold, bool) {
	return b.find(pod, occupancy, func(l *lesson) bool { return l.stands(now) })
}

func (b *Book) find(pod *Pod, occupancy Occupancy, applies func(*lesson) bool) (Hold, bool) {
	for _, l := range b.lessons {
		if applies(l) {
			if hold, held := l.predicts(pod, occupancy); held {
				return hold, true
			}
		}
	}
	return Hold{}, false
}

// Doubts tells whether evicting pods from the node for this pod could be in vain. The kubelet may reject the pod
// all the same, or the cause may have gone, so that fewer victims would do.
func (b *Book) Doubts(pod *Pod, now time.Time) (Hold, bool) {
	for _, l := range b.lessons {
		// Preemption can work out which pods to evict for a shortfall, if the API shows all that caused it
		// or the kubelet's figure is fresh. Otherwise one tenant's rejected pods could keep preemption away for ever.
		explained := l.kind == shortfallLesson && (l.unseen == 0 || now.Before(l.until))
		// A lesson on a driver lasts as long as its stranded pod, which must not keep preemption away either.
		if l.kind == driverLesson && !now.Before(l.until) {
			continue
		}
		if !explained && l.stands(now) && l.covers(pod) {
			return Hold{Reason: l.reason, Message: l.message}, true
		}
	}
	return Hold{}, false
}

// Place makes a pod that is being sent to the node the probe of each lesson whose wait has ended.
func (b *Book) Place(pod *Pod, occupancy Occupancy, now time.Time) {
	for _, l := range b.lessons {
		if _, predicted := l.predicts(pod, occupancy); predicted && !now.Before(l.until) && !l.probing(now) {
			l.probe, l.probeSince = pod.object.UID, now
		}
	}
}

// Sweep ends the waits and probes whose time is up, and forgets what is too old. Call it at least once a second.
func (b *Book) Sweep(now time.Time) (eased bool) {
	last := b.swept
	b.swept = now
	return b.update(func(l *lesson) change {
		switch {
		case l.probe != "" && !l.probing(now):
			l.probe = ""
			return loosened
		case l.forgetStranded(now):
			return loosened
		case l.forgotten(now):
			return dropped
		case l.until.After(last) && !l.until.After(now):
			return loosened
		}
		return unchanged
	})
}

func (l *lesson) probing(now time.Time) bool {
	return l.probe != "" && now.Sub(l.probeSince) < probeTimeout
}

// stands tells that there is no sign yet that the cause has gone.
func (l *lesson) stands(now time.Time) bool { return !l.cured && !l.forgotten(now) }

// forgotten is false for probeTimeout after each probe was placed. That probe's rejection may still be on its way,
// and must find the lesson in order to double its wait. Nor is a driver forgotten while it still fails some pod.
func (l *lesson) forgotten(now time.Time) bool {
	return len(l.stranded) == 0 && !now.Before(l.until.Add(l.wait)) && (l.unreported != "" || now.Sub(l.probeSince) >= probeTimeout)
}

// change is what an event did to a lesson.
type change uint8

const (
	unchanged change = iota
	loosened
	dropped
)

func (b *Book) update(apply func(*lesson) change) (eased bool) {
	b.lessons = slices.DeleteFunc(b.lessons, func(l *lesson) bool {
		c := apply(l)
		eased = eased || c != unchanged
		return c == dropped
	})
	return eased
}
