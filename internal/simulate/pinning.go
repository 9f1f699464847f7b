package simulate

import (
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"

	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/model/numa"
)

// mostFollowers bounds the further replicas that PinningAnywhere tries, over all nodes.
const mostFollowers = 1000

// NodePinning is what a pod's containers get on one node.
type NodePinning struct {
	Node string
	numa.Pinning
	// Reported tells that something is published about the node's zones.
	Reported bool
}

func (n *node) pinning(p numa.Pinning) NodePinning {
	return NodePinning{n.Node().Name, p, n.knowledge != admission.Knowledge{}}
}

// PinningOfLatest is for the pod that has just been placed on the node.
func (s *Simulator) PinningOfLatest(pod *v1.Pod, node string) NodePinning {
	n := s.byName[node]
	others := slices.DeleteFunc(n.pods(), func(other *v1.Pod) bool { return other.UID == pod.UID })
	return n.pinning(admission.NewNode(n.Node(), others, n.knowledge).Pinning(admission.NewPod(pod)))
}

// PinningOfResident is for a pod that the cluster had placed. It fails if the pod is not on its node, or no longer.
func (s *Simulator) PinningOfResident(pod *v1.Pod) (NodePinning, bool) {
	n := s.byName[pod.Spec.NodeName]
	if n == nil || !slices.ContainsFunc(n.pods(), func(other *v1.Pod) bool { return other.UID == pod.UID }) {
		return NodePinning{}, false
	}
	return n.pinning(n.knowledge.Pinning(pod)), true
}

// PinningAnywhere has an entry for each node that the pod's scheduler could choose, of those that count. A best-effort
// node is given up to that many replicas, and its entry is for the first that it would not pin.
func (s *Simulator) PinningAnywhere(ctx context.Context, pod *v1.Pod, replicas int, counts func(node string) bool) (all []NodePinning) {
	c := s.begin(ctx, pod)
	var lenient []int
	for _, n := range c.candidates {
		if !counts(n.Node().Name) || !c.mayChoose(ctx, n) {
			continue
		}
		p := n.kubelet().Pinning(c.pod)
		if zones, known := n.kubelet().Zones().(numa.Placer); known && zones.MaySplit() && p.Pinned() {
			lenient = append(lenient, len(all))
		}
		all = append(all, n.pinning(p))
	}
	for _, i := range lenient {
		s.Trial(func() { s.fillUntilUnpinned(ctx, pod, min(replicas, mostFollowers/len(lenient)), &all[i]) })
	}
	return all
}

func (s *Simulator) fillUntilUnpinned(ctx context.Context, pod *v1.Pod, replicas int, entry *NodePinning) {
	n := s.byName[entry.Node]
	for range replicas {
		replica := *pod
		s.invent(&replica)
		c := s.begin(ctx, &replica)
		if !c.mayChoose(ctx, n) {
			return
		}
		if entry.Pinning = n.kubelet().Pinning(c.pod); !entry.Pinned() {
			return
		}
		c.bind(ctx, n)
	}
}

// mayChoose tells whether the pod could come to run on the node. Only Headroom's scheduler heeds a request for alignment.
func (c *cycle) mayChoose(ctx context.Context, n *node) bool {
	if c.namesNode() || c.enforced(c.pod.Object()) {
		return c.admits(ctx, n)
	}
	decision, status := c.decide(ctx, n)
	return status == nil && !decision.Proven()
}
