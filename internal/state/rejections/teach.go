package rejections

import (
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	kubelettypes "k8s.io/kubernetes/pkg/kubelet/types"

	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/model/lessons"
	"headroom.internal/headroom/internal/model/resources"
	"headroom.internal/headroom/internal/state/nodes"
)

// observe feeds the books with rejections, and with the changes that can end a lesson.
func (m *Memory) observe() {
	m.state.Observe(nodes.Observer{Pod: m.podChanged, Node: m.nodeChanged, Knowledge: m.knowledgeChanged})
	m.watch.Observe(Observer{
		Rejected: m.learn,
		Failed:   func(pod *v1.Pod) { m.Dismiss(pod.Spec.NodeName, pod.UID) },
		Replayed: m.dropDisproved,
	})
}

func (m *Memory) learn(failure Failure) {
	pod, r := failure.Pod, failure.Rejection
	if kubelettypes.IsMirrorPod(pod) || m.options.Prevents(admission.NewPod(pod), failure.Node) {
		return
	}
	m.logger.V(2).Info("Learning from a rejection", "pod", klog.KObj(pod), "node", pod.Spec.NodeName, "reason", r.Reason, "message", r.Message)
	m.write(pod.Spec.NodeName, true, func(book *lessons.Book) bool {
		book.Learn(lessons.NewPod(pod), r, failure.Scene, m.options.Backoff)
		// A resident that left after the scene was set found no lesson to end.
		for _, resident := range failure.Scene.Residents {
			if m.state.Current(resident) == nil && heldRoom(resident) {
				book.PodLeft(resident, time.Now())
			}
		}
		return false
	})
}

func (m *Memory) podChanged(before, after *v1.Pod) {
	defer m.unstarted.update(before, after)
	if after == nil {
		m.podEnded(before)
		return
	}
	m.change(after.Spec.NodeName, func(book *lessons.Book) bool {
		switch {
		case before == nil && kubelettypes.IsMirrorPod(after):
			return book.MirrorAppeared(after)
		case before == nil || !lessons.Started(before):
			return lessons.Started(after) && book.PodStarted(lessons.NewPod(after), m.startedBefore(after))
		}
		return shrank(before, after) && book.PodLeft(after, time.Now())
	})
}

func (m *Memory) podEnded(pod *v1.Pod) {
	node := pod.Spec.NodeName
	switch {
	case node == "":
	case heldRoom(pod):
		m.Dismiss(node, pod.UID)
		m.change(node, func(book *lessons.Book) bool { return book.PodLeft(pod, time.Now()) })
	default:
		// The watch on Failed pods may be ahead of this one or behind it. Whichever is second ends the suspicion.
		m.write(node, true, func(book *lessons.Book) bool {
			book.Suspect(lessons.NewPod(pod), time.Now())
			return false
		})
		if _, reported := m.watch.reported.get(pod.UID); reported {
			m.Dismiss(node, pod.UID)
		}
	}
}

func shrank(before, after *v1.Pod) bool {
	now := resources.Of(after)
	for name, amount := range resources.Of(before) {
		if now[name] < amount {
			return true
		}
	}
	return false
}

func (m *Memory) nodeChanged(before, after *v1.Node) {
	if before == nil {
		return
	}
	m.change(before.Name, func(book *lessons.Book) bool {
		if after == nil {
			*book = lessons.Book{}
			return true
		}
		return book.NodeChanged(before, after, time.Now())
	})
}

func (m *Memory) knowledgeChanged(node string) {
	if m.Len() > 0 && m.state.Reports.Get(node).Facts != nil && m.options.ActsOnFacts() {
		m.change(node, func(book *lessons.Book) bool { return book.NodeInformed(time.Now()) })
	}
}

// dropDisproved tries each lesson that was rebuilt at the start on the pods that its node has admitted since.
func (m *Memory) dropDisproved() {
	m.sweep()
	for _, node := range m.nodesWithLessons() {
		for _, pod := range m.state.PodsOn(node) {
			if lessons.Started(pod) {
				m.change(node, func(book *lessons.Book) bool { return book.PodStarted(lessons.NewPod(pod), m.startedBefore(pod)) })
			}
		}
	}
}

// startedBefore returns the pods that the kubelet is sure to have counted when it admitted a pod.
func (m *Memory) startedBefore(pod *v1.Pod) lessons.Pods {
	return slices.DeleteFunc(m.state.PodsOn(pod.Spec.NodeName), func(other *v1.Pod) bool {
		return !lessons.Started(other) || !other.Status.StartTime.Before(pod.Status.StartTime)
	})
}

// LearnFrom has the memory learn from failing drivers too. kindsOf tells what a pod's claims ask for.
func (m *Memory) LearnFrom(drivers *Drivers, kindsOf func(*v1.Pod) []lessons.DeviceKind) {
	drivers.Observe(func(failure DriverFailure) {
		kinds := kindsOf(failure.Pod)
		// If the driver has since worked for a pod like it, this pod's trouble is its own.
		if slices.ContainsFunc(m.state.PodsOn(failure.Pod.Spec.NodeName), func(other *v1.Pod) bool {
			return other.Namespace == failure.Pod.Namespace && lessons.PreparedSince(other, failure.Pod) && lessons.AsksForAll(kindsOf(other), kinds)
		}) {
			return
		}
		pod := lessons.NewPod(failure.Pod).WithDevices(kinds)
		m.logger.V(2).Info("Learning from a DRA driver's failure", "namespace", failure.Pod.Namespace, "pod", failure.Pod.Name,
			"node", failure.Pod.Spec.NodeName, "message", failure.Message)
		m.write(failure.Pod.Spec.NodeName, true, func(book *lessons.Book) bool {
			// If the pod has started or gone since it was read, that change has found no lesson to end.
			if current := m.state.Current(failure.Pod); current != nil && lessons.AwaitsDevices(current) {
				book.LearnUnprepared(pod, failure.Message, failure.At, m.options.Backoff)
			}
			return false
		})
	})
	m.state.Observe(nodes.Observer{Pod: func(before, after *v1.Pod) {
		if before != nil && after != nil && !lessons.Prepared(before) && lessons.Prepared(after) {
			m.write(after.Spec.NodeName, false, func(book *lessons.Book) bool {
				return book.PodPrepared(lessons.NewPod(after).WithDevices(kindsOf(after)))
			})
		}
	}})
}
