package simulate

import (
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
)

// Trial runs play, and then takes back the pods that it placed or removed and the nodes that it cordoned. Trials may nest.
func (s *Simulator) Trial(play func()) {
	first, cursor := len(s.undo), s.cursor
	s.trials++
	play()
	s.trials--
	for _, undo := range slices.Backward(s.undo[first:]) {
		undo()
	}
	s.undo, s.cursor = s.undo[:first], cursor
}

// onUndo notes how to take a change back, if it is part of a trial.
func (s *Simulator) onUndo(undo func()) {
	if s.trials > 0 {
		s.undo = append(s.undo, undo)
	}
}

// Cordon does to a node what "kubectl cordon" and the controllers would, and returns how to lift that.
func (s *Simulator) Cordon(name string) (uncordon func()) {
	n := s.byName[name]
	if n == nil {
		return func() {} // It was deleted between two reads.
	}
	open := n.Node()
	closed := *open
	closed.Spec.Unschedulable = true
	closed.Spec.Taints = append(slices.Clip(open.Spec.Taints), v1.Taint{Key: v1.TaintNodeUnschedulable, Effect: v1.TaintEffectNoSchedule})
	n.SetNode(&closed)
	n.changed()
	uncordon = func() {
		n.SetNode(open)
		n.changed()
	}
	s.onUndo(uncordon)
	return uncordon
}

// bind puts a pod on a node, whose kubelet admits it and reports its zones before the next pod comes.
func (c *cycle) bind(ctx context.Context, n *node) {
	bound := *c.pod.Object()
	name, state, knowledge := n.Node().Name, c.state, n.knowledge
	bound.Spec.NodeName = name
	if !c.namesNode() {
		c.fail(c.framework.RunReservePluginsReserve(ctx, state, &bound, name).AsError())
		c.onUndo(func() {
			// With its UID, the plugin would ask an API server to drop the pod from a claim that is reserved for it.
			unreserved := bound
			unreserved.UID = ""
			c.framework.RunReservePluginsUnreserve(ctx, state, &unreserved, name)
		})
		c.settleClaims(&bound)
	}
	if c.pod.Aligned() {
		n.knowledge = n.kubelet().KnowledgeAfter(&bound)
	}
	c.fail(c.snapshot.AddPod(podInfo(&bound), name))
	n.changed()
	c.onUndo(func() {
		c.fail(c.snapshot.RemovePod(klog.FromContext(ctx), &bound, name))
		n.knowledge = knowledge
		n.changed()
	})
	c.endNomination(c.pod.Object())
}
