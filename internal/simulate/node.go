package simulate

import (
	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/model/numa"
	"headroom.internal/headroom/internal/model/packing"
)

// node pairs the scheduler's view of a node with the kubelet's.
type node struct {
	fwk.NodeInfo
	knowledge admission.Knowledge
	nominees  []*v1.Pod

	// view is nil after the node's pods have changed.
	view *admission.Node
	// last spares each replica the work that the one before it did on every node but its own.
	last struct {
		likeness likeness
		decision admission.Decision
		// fit is nil until the decision has been ranked.
		fit *packing.Fit
	}
}

// likeness is equal for pods on which an ordinary node with no nominees decides alike. It is zero for a pod that is like no other.
type likeness struct {
	shape     numa.Shape
	scheduler string
}

func likenessOf(pod *admission.Pod, policy admission.Policy) likeness {
	if !policy.StockFiltersPassed || pod.Particular() || pod.UsesDRA(policy) {
		return likeness{}
	}
	return likeness{pod.Shape(), pod.Object().Spec.SchedulerName}
}

func (n *node) changed() { n.view, n.last.likeness = nil, likeness{} }

func (n *node) pods() []*v1.Pod {
	pods := make([]*v1.Pod, len(n.GetPods()))
	for i, info := range n.GetPods() {
		pods[i] = info.GetPod()
	}
	return pods
}

func (n *node) kubelet() *admission.Node {
	if n.view == nil {
		n.view = admission.NewNode(n.Node(), n.pods(), n.knowledge).WithNominees(n.nominees)
	}
	return n.view
}

func (n *node) decide(pod *admission.Pod, policy admission.Policy, like likeness) admission.Decision {
	if like == (likeness{}) || len(n.nominees) > 0 || !n.kubelet().Ordinary() || n.kubelet().AwaitsGroupOf(pod.Object()) {
		return admission.Decide(pod, n.kubelet(), policy)
	}
	if n.last.likeness != like {
		n.last.likeness, n.last.decision, n.last.fit = like, admission.Decide(pod, n.kubelet(), policy), nil
	}
	return n.last.decision
}

func (n *node) fit(pod *admission.Pod, policy admission.Policy, like likeness) *packing.Fit {
	decision := n.decide(pod, policy, like)
	if like == (likeness{}) || like != n.last.likeness {
		return new(packing.Of(decision, n.kubelet()))
	}
	if n.last.fit == nil {
		n.last.fit = new(packing.Of(decision, n.kubelet()))
	}
	return n.last.fit
}
