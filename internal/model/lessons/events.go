package lessons

import (
	"time"

	v1 "k8s.io/api/core/v1"

	"headroom.internal/headroom/internal/model/resources"
)

// PodStarted records that the kubelet has admitted a pod, beside the others given.
// A lesson by which it should have rejected that pod is wrong by now, whoever sent the pod.
func (b *Book) PodStarted(pod *Pod, others Occupancy) (eased bool) {
	return b.update(func(l *lesson) change {
		// A driver is called only after admission.
		if l.kind == driverLesson || l.settlePod(pod.object.UID) {
			return unchanged
		}
		_, predicted := l.predicts(pod, others)
		if l.probe == pod.object.UID || predicted && l.unreported == "" && StartedAfter(pod.object, l.learnt) {
			return dropped
		}
		return unchanged
	})
}

// MirrorAppeared records that the API now shows a static pod, which the kubelet was counting all along.
func (b *Book) MirrorAppeared(pod *v1.Pod) (eased bool) {
	return b.update(func(l *lesson) change {
		if l.kind != shortfallLesson {
			return unchanged
		}
		l.settle(resources.Of(pod)[v1.ResourceName(l.name)])
		return loosened
	})
}

// PodLeft records that a pod has ended, or has given up some of its room.
// Do not call it for a pod that the kubelet rejected, which never had any room.
func (b *Book) PodLeft(pod *v1.Pod, now time.Time) (eased bool) {
	return b.update(func(l *lesson) change {
		switch {
		case l.kind == shortfallLesson:
			// A pod can be admitted and gone before the API ever shows it started.
			l.settlePod(pod.UID)
			return loosened
		case l.stranded[pod.UID] != nil:
			delete(l.stranded, pod.UID)
			l.shorten(now)
			return loosened
		case l.relievers[pod.UID]:
			return l.cure(now)
		}
		return unchanged
	})
}

// NodeChanged records a change to the Node.
func (b *Book) NodeChanged(before, after *v1.Node, now time.Time) (eased bool) {
	return b.update(func(l *lesson) change {
		if l.curedBy(before, after) {
			return l.cure(now)
		}
		return unchanged
	})
}

// NodeInformed records that the node's agent is reporting. Its facts replace what was learnt without them.
func (b *Book) NodeInformed(now time.Time) (eased bool) {
	return b.update(func(l *lesson) change {
		if l.informed {
			return unchanged
		}
		return l.cure(now)
	})
}

// Started tells whether the pod's kubelet has admitted it. A start time alone does not prove that: a kubelet
// that has only just started gives a rejected pod one, and reports the rejection some seconds later.
func Started(pod *v1.Pod) bool {
	return pod.Status.StartTime != nil && len(pod.Status.ContainerStatuses) > 0
}

// StartedAfter leaves a margin, since the API rounds times to the second.
func StartedAfter(pod *v1.Pod, at time.Time) bool {
	return Started(pod) && pod.Status.StartTime.Sub(at) > time.Second
}

// cure ends the wait but keeps the lesson, so that one pod tries the node and not all that were held.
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
