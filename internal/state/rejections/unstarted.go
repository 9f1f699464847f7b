package rejections

import (
	"slices"
	"sync"

	v1 "k8s.io/api/core/v1"

	"headroom.internal/headroom/internal/model/lessons"
)

// unstarted is, by node, the bound pods that their kubelet has yet to admit, as far as our handler has been told.
type unstarted struct {
	mu   sync.Mutex
	pods map[string][]*v1.Pod
}

func isUnstarted(pod *v1.Pod) bool {
	return pod != nil && pod.Spec.NodeName != "" && !lessons.Started(pod)
}

func (u *unstarted) update(before, after *v1.Pod) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if isUnstarted(before) {
		node := before.Spec.NodeName
		u.pods[node] = slices.DeleteFunc(u.pods[node], func(pod *v1.Pod) bool { return pod.UID == before.UID })
		if len(u.pods[node]) == 0 {
			delete(u.pods, node)
		}
	}
	if isUnstarted(after) {
		if u.pods == nil {
			u.pods = map[string][]*v1.Pod{}
		}
		u.pods[after.Spec.NodeName] = append(u.pods[after.Spec.NodeName], after)
	}
}

// CatchUp handles the ends of a node's unstarted pods that the informer knows of, but has yet to pass to our handler.
// Call it before a pod is sent to the node: the scheduler's own handler, or a controller, may have been quicker.
func (m *Memory) CatchUp(node string) {
	m.unstarted.mu.Lock()
	defer m.unstarted.mu.Unlock()
	for _, pod := range m.unstarted.pods[node] {
		if m.state.Current(pod) == nil {
			m.podEnded(pod)
		}
	}
}
