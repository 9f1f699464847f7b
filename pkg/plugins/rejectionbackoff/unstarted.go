package rejectionbackoff

import (
	"slices"
	"sync"

	v1 "k8s.io/api/core/v1"
)

// unstarted is, by node, the bound pods that their kubelet has yet to admit, as far as our handler has been told.
type unstarted struct {
	mu   sync.Mutex
	pods map[string][]*v1.Pod
}

func isUnstarted(pod *v1.Pod) bool {
	return pod != nil && pod.Spec.NodeName != "" && pod.Status.StartTime == nil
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
		u.pods[after.Spec.NodeName] = append(u.pods[after.Spec.NodeName], after)
	}
}

// catchUp takes in the ends of a node's unstarted pods that are still on their way to our handler.
// The scheduler's own handler runs beside ours, and may already have given their room to the next pod.
func (p *plugin) catchUp(node string) {
	p.unstarted.mu.Lock()
	defer p.unstarted.mu.Unlock()
	for _, pod := range p.unstarted.pods[node] {
		if p.Cluster.Current(pod) == nil {
			p.podEnded(pod)
		}
	}
}
