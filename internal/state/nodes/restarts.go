package nodes

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	kubelettypes "k8s.io/kubernetes/pkg/kubelet/types"

	"headroom.internal/headroom/internal/model/admission"
)

// Once a restarting pod has gone, its controller has creationSpan to make the replacement, and the room is kept for
// restartSpan in all.
const creationSpan, restartSpan = 5 * time.Second, 30 * time.Second

// restarts follows each deleted pod until its replacement is bound.
type restarts struct {
	expected func(*v1.Pod) bool

	mu sync.Mutex
	// deleted is by admission.Succession. Until such a pod has gone, it holds its room itself.
	deleted map[string][]*v1.Pod
	// kept has, by node, those that have gone. It is replaced at each change, so that readers take no lock.
	kept atomic.Pointer[map[string][]*v1.Pod]
}

// Restarting returns, by node, the pods whose room is kept for their replacements. It is nil if there are none.
// The caller must not change it.
func (s *State) Restarting() map[string][]*v1.Pod {
	if kept := s.restarts.kept.Load(); kept != nil && len(*kept) > 0 {
		return *kept
	}
	return nil
}

func (s *State) followRestarts(before, after *v1.Pod) {
	switch {
	case s.restarts.expected == nil:
	case after == nil:
		s.deletedPodLeft(before)
	case after.Spec.NodeName != "" && (before == nil || before.Spec.NodeName == ""):
		s.replacementBound(after)
	case before == nil || !admission.Terminating(after):
	case admission.Terminating(before) && admission.Succession(before) != admission.Succession(after):
		s.endRestart(before) // It has lost its controller.
	case !admission.Terminating(before) && mayRestart(after):
		s.restarts.mu.Lock()
		defer s.restarts.mu.Unlock()
		succession := admission.Succession(after)
		s.restarts.deleted[succession] = append(s.restarts.deleted[succession], after)
	}
}

// mayRestart leaves out a pod that was evicted or preempted, since its room is meant for another.
func mayRestart(pod *v1.Pod) bool {
	_, disrupted := podutil.GetPodCondition(&pod.Status, v1.DisruptionTarget)
	return pod.Status.Phase == v1.PodRunning && pod.Spec.RestartPolicy == v1.RestartPolicyAlways && admission.Succession(pod) != "" &&
		!kubelettypes.IsMirrorPod(pod) && (disrupted == nil || disrupted.Status != v1.ConditionTrue)
}

func (s *State) replacementWaits(old *v1.Pod) bool {
	return len(s.indexed(bySuccession, admission.Succession(old))) > 0
}

func (s *State) deletedPodLeft(pod *v1.Pod) {
	if !admission.Terminating(pod) || !slices.ContainsFunc(s.restarts.of(pod), hasUID(pod.UID)) {
		return
	}
	if !s.replacementWaits(pod) && !s.restarts.expected(pod) {
		s.endRestart(pod)
		return
	}
	s.restarts.mu.Lock()
	s.setKept(pod.Spec.NodeName, append(slices.Clip(s.Restarting()[pod.Spec.NodeName]), pod))
	s.restarts.mu.Unlock()
	time.AfterFunc(restartSpan, func() { s.endRestart(pod) })
	time.AfterFunc(creationSpan, func() {
		if !s.replacementWaits(pod) {
			s.endRestart(pod)
		}
	})
}

// of returns the deleted pods that the pod is, or could replace.
func (r *restarts) of(pod *v1.Pod) []*v1.Pod {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.deleted) == 0 {
		return nil
	}
	return slices.Clone(r.deleted[admission.Succession(pod)])
}

// replacementBound ends one restart of the pod's workload, and prefers one on the same node.
func (s *State) replacementBound(pod *v1.Pod) {
	deleted := s.restarts.of(pod)
	if i := slices.IndexFunc(deleted, func(old *v1.Pod) bool { return old.Spec.NodeName == pod.Spec.NodeName }); i >= 0 {
		s.endRestart(deleted[i])
	} else if len(deleted) > 0 && metav1.GetControllerOfNoCopy(pod).Kind != "DaemonSet" {
		s.endRestart(deleted[0])
	}
}

func (s *State) endRestart(pod *v1.Pod) {
	r, node, succession := &s.restarts, pod.Spec.NodeName, admission.Succession(pod)
	r.mu.Lock()
	if r.deleted[succession] = slices.DeleteFunc(r.deleted[succession], hasUID(pod.UID)); len(r.deleted[succession]) == 0 {
		delete(r.deleted, succession)
	}
	kept := slices.ContainsFunc(s.Restarting()[node], hasUID(pod.UID))
	if kept {
		s.setKept(node, slices.DeleteFunc(slices.Clone(s.Restarting()[node]), hasUID(pod.UID)))
	}
	r.mu.Unlock()
	if kept {
		s.nomineesChanged(node)
	}
}

// setKept runs under the lock of restarts.
func (s *State) setKept(node string, pods []*v1.Pod) {
	next := map[string][]*v1.Pod{}
	maps.Copy(next, s.Restarting())
	if next[node] = pods; len(pods) == 0 {
		delete(next, node)
	}
	s.restarts.kept.Store(&next)
}
