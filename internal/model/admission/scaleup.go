package admission

import (
	"slices"

	v1 "k8s.io/api/core/v1"
)

// Knowledge is what the node was made with.
func (n *Node) Knowledge() Knowledge { return n.knowledge }

// KeepsOff tells whether required anti-affinity forbids a pod to join those on the node.
func (n *Node) KeepsOff(pod *v1.Pod) bool {
	return slices.ContainsFunc(n.pods, func(resident *v1.Pod) bool { return n.keptApart(resident, pod) })
}
