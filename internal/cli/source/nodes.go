package source

import (
	"context"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	nodeutil "k8s.io/component-helpers/node/util"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/explain"
)

var nodesRead = Read{Resource: "nodes", Effect: "their size and state are unknown"}

// Nodes reads the node of a name, or those that match a label selector.
func (c *Cluster) Nodes(ctx context.Context, name, selector string) (nodes []*v1.Node, ok bool) {
	keep := func(node *v1.Node) {
		node.ManagedFields, node.Status.Images, node.Status.Addresses = nil, nil, nil
		nodes = append(nodes, node)
	}
	if name == "" {
		ok = Each(ctx, c, nodesRead, c.CoreV1().Nodes().List, metav1.ListOptions{LabelSelector: selector}, keep)
		return nodes, ok
	}
	node, ok := Get(ctx, c, nodesRead, c.CoreV1().Nodes().Get, name)
	if node != nil {
		keep(node)
	}
	return nodes, ok
}

// State tells whether a node's kubelet is at work, and since when that has been so.
func State(node *v1.Node) (answer.NodeState, metav1.Time) {
	_, ready := nodeutil.GetNodeCondition(&node.Status, v1.NodeReady)
	switch {
	case explain.Lost(node):
		return answer.NodeLost, ready.LastTransitionTime
	case ready == nil:
		return answer.NodeNotReady, node.CreationTimestamp
	case ready.Status == v1.ConditionTrue:
		return answer.NodeReady, ready.LastTransitionTime
	}
	return answer.NodeNotReady, ready.LastTransitionTime
}

// NodeCache gets single nodes, each once, for answers that concern only a few.
type NodeCache struct {
	cluster   *Cluster
	nodes     map[string]*v1.Node
	forbidden bool
}

// NodeCache returns an empty cache.
func (c *Cluster) NodeCache() *NodeCache { return &NodeCache{cluster: c, nodes: map[string]*v1.Node{}} }

// Get returns a node, or nil with known true if there is none of that name.
func (n *NodeCache) Get(ctx context.Context, name string) (node *v1.Node, known bool) {
	node, asked := n.nodes[name]
	if !asked && !n.forbidden && name != "" {
		found, ok := n.cluster.Nodes(ctx, name, "")
		if len(found) > 0 {
			node = found[0]
		}
		n.nodes[name], n.forbidden = node, !ok
	}
	return node, node != nil || !n.forbidden
}

// IfSuspect returns the node of a pod that may be stuck, and otherwise nil. The pods of a lost node are marked unready.
func (n *NodeCache) IfSuspect(ctx context.Context, pod *v1.Pod) *v1.Node {
	if pod.DeletionTimestamp == nil && (podutil.IsPodReady(pod) || podutil.IsPodTerminal(pod)) {
		return nil
	}
	node, _ := n.Get(ctx, pod.Spec.NodeName)
	return node
}
