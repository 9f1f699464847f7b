package scaleup

import (
	"cmp"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"headroom.internal/headroom/internal/model/admission"
)

// kindLabels tell what a new node will be like: its machine, and the pool that gives it its kubelet's settings.
var kindLabels = [...]string{
	v1.LabelInstanceTypeStable,
	"karpenter.sh/nodepool",
	"eks.amazonaws.com/nodegroup",
	"alpha.eksctl.io/nodegroup-name",
	"cloud.google.com/gke-nodepool",
	"kubernetes.azure.com/agentpool",
	"kops.k8s.io/instancegroup",
}

// kind is equal for nodes that should have the same zones and settings.
type kind struct {
	labels [len(kindLabels)]string
	// cpus tells machines apart where no instance type does.
	cpus int64
}

func kindOf(node *v1.Node) (k kind) {
	for i, key := range kindLabels {
		k.labels[i] = node.Labels[key]
	}
	if !k.typed() {
		k.cpus = node.Status.Capacity.Cpu().Value()
	}
	return k
}

func (k kind) typed() bool { return k.labels[0] != "" }

// node is a node with what one plan works out about it.
type node struct {
	*admission.Node
	kind kind
	// These are worked out on first use.
	fresh, cleared *admission.Node
	// totals is the node as an autoscaler sees it, with the held pods that it would put there.
	totals *admission.Node
}

func (n *node) name() string { return n.Object().Name }

// asNew is the node as it was before any workload came.
func (n *node) asNew() *admission.Node {
	if n.fresh == nil {
		healthy := *n.Object()
		healthy.Status.Conditions = nil
		own := slices.DeleteFunc(slices.Clone(n.Pods()), func(pod *v1.Pod) bool { return !admission.ComesWithNode(pod) })
		n.fresh = admission.NewNode(&healthy, own, n.Knowledge())
	}
	return n.fresh
}

func (n *node) idle() bool { return len(n.Pods()) == len(n.asNew().Pods()) }

// meets takes a term with no expressions to ask for nothing.
func (n *node) meets(term v1.NodeSelectorTerm) bool {
	matches, _ := nodeaffinity.NewLazyErrorNodeSelector(&v1.NodeSelector{NodeSelectorTerms: []v1.NodeSelectorTerm{term}}).Match(n.Object())
	return matches || len(term.MatchExpressions) == 0
}

// with returns a node with one more pod, which its kubelet has admitted.
func with(n *admission.Node, pod *v1.Pod) *admission.Node {
	placed := *pod
	placed.Spec.NodeName, placed.Status.StartTime = n.Object().Name, &pod.CreationTimestamp
	return admission.NewNode(n.Object(), append(slices.Clip(n.Pods()), &placed), n.KnowledgeAfter(&placed))
}

// afterDepartures is the node without the pods that are about to end.
func (n *node) afterDepartures(now time.Time) *admission.Node {
	if n.cleared == nil {
		departs := func(pod *v1.Pod) bool {
			return admission.Terminating(pod) && pod.DeletionTimestamp.Sub(now).Abs() < departure
		}
		if n.cleared = n.Node; slices.ContainsFunc(n.Pods(), departs) {
			n.cleared = admission.NewNode(n.Object(), slices.DeleteFunc(slices.Clone(n.Pods()), departs), n.Knowledge())
		}
	}
	return n.cleared
}

func compareSize(a, b *node) int {
	has, other := a.Object().Status.Allocatable, b.Object().Status.Allocatable
	return cmp.Or(has.Cpu().Cmp(*other.Cpu()), has.Memory().Cmp(*other.Memory()))
}
