package lessons

import (
	"time"

	v1 "k8s.io/api/core/v1"

	"headroom.internal/headroom/internal/model/resources"
)

// PodStarted takes in that a kubelet has admitted a pod.
func (b *Book) PodStarted(pod *v1.Pod) {
	b.update(pod.Spec.NodeName, func(l *lesson) change {
		if l.probe == pod.UID {
			return dropped
		}
		if amount, unsettled := l.unsettled[pod.UID]; unsettled {
			delete(l.unsettled, pod.UID)
			l.settle(amount)
		}
		return unchanged
	})
}

// MirrorAppeared takes in that the API now shows a static pod, which the kubelet was counting all along.
func (b *Book) MirrorAppeared(pod *v1.Pod) {
	b.update(pod.Spec.NodeName, func(l *lesson) change {
		if l.kind != shortfallLesson {
			return unchanged
		}
		l.settle(resources.Of(pod)[v1.ResourceName(l.name)])
		return loosened
	})
}

// PodLeft takes in that an admitted pod has ended, or has given up some of its room.
func (b *Book) PodLeft(pod *v1.Pod, now time.Time) {
	b.update(pod.Spec.NodeName, func(l *lesson) change {
		switch {
		case l.kind == shortfallLesson: // The amounts decide.
			return loosened
		case l.relievers[pod.UID]:
			return l.cure(now)
		}
		return unchanged
	})
}

// NodeChanged takes in a change to a Node.
func (b *Book) NodeChanged(before, after *v1.Node, now time.Time) {
	b.update(after.Name, func(l *lesson) change {
		if l.curedBy(before, after) {
			return l.cure(now)
		}
		return unchanged
	})
}

// NodeInformed takes in that a node's agent is reporting, which supersedes what was learnt without it.
func (b *Book) NodeInformed(node string, now time.Time) {
	b.update(node, func(l *lesson) change {
		if l.informed {
			return unchanged
		}
		return l.cure(now)
	})
}

// NodeDeleted forgets a node.
func (b *Book) NodeDeleted(node string) {
	b.update(node, func(*lesson) change { return dropped })
}

// Disprove drops the lessons by which a pod would have been rejected that the kubelet went on to admit.
// Rebuilding needs it, because the Failed pods do not show which lessons had already ended.
func (b *Book) Disprove(pod *Pod, before Occupancy) {
	b.update(pod.object.Spec.NodeName, func(l *lesson) change {
		if _, predicted := l.predicts(pod, before); predicted && StartedAfter(pod.object, l.until.Add(-l.wait)) {
			return dropped
		}
		return unchanged
	})
}

// StartedAfter leaves a margin, since the API rounds times to the second.
func StartedAfter(pod *v1.Pod, at time.Time) bool {
	return pod.Status.StartTime != nil && pod.Status.StartTime.Sub(at) > time.Second
}

// cure invites a probe rather than dropping the lesson, so that waiting pods do not all rush in.
func (l *lesson) cure(now time.Time) change {
	if l.cured || l.unreported != "" {
		return unchanged
	}
	l.cured = true
	if now.Before(l.until) {
		l.until = now
	}
	return loosened
}
