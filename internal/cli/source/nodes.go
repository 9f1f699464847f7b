package source

import (
	"context"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	nodeutil "k8s.io/component-helpers/node/util"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/model/admission"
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
		if ok && selector == "" {
			nodes = c.withPlanned(nodes)
		}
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
	case admission.Lost(node):
		return answer.NodeLost, ready.LastTransitionTime
	case ready == nil:
		return answer.NodeNotReady, node.CreationTimestamp
	case ready.Status == v1.ConditionTrue:
		return answer.NodeReady, ready.LastTransitionTime
	}
	return answer.NodeNotReady, ready.LastTransitionTime
}

// mostSingleNodes is how many nodes are asked for one by one, before a list of all is the cheaper way.
const mostSingleNodes = 50

// NodeCache finds the nodes of pods, for answers that may concern only a few.
type NodeCache struct {
	cluster *Cluster
	nodes   map[string]*v1.Node
	listed  bool
	// failure is the first failed read. No node is asked for after it.
	failure error
}

// NodeCache returns an empty cache.
func (c *Cluster) NodeCache() *NodeCache { return &NodeCache{cluster: c, nodes: map[string]*v1.Node{}} }

// Get returns a node, or nil with known true if there is none of that name.
func (n *NodeCache) Get(ctx context.Context, name string) (node *v1.Node, known bool) {
	node = n.find(ctx, name)
	return node, node != nil || n.cluster.Done(nodesRead, n.failure)
}

// Of returns the node of a pod that it could still matter to, or nil.
// A pod on a lost node can stay Ready, so that is asked for too, but a user who may not read it is not bothered.
func (n *NodeCache) Of(ctx context.Context, pod *v1.Pod) *v1.Node {
	if pod.Spec.NodeName == "" || pod.DeletionTimestamp == nil && podutil.IsPodTerminal(pod) {
		return nil
	}
	if n.find(ctx, pod.Spec.NodeName); apierrors.IsForbidden(n.failure) && pod.DeletionTimestamp == nil && podutil.IsPodReady(pod) {
		return nil
	}
	node, _ := n.Get(ctx, pod.Spec.NodeName)
	return node
}

func (n *NodeCache) find(ctx context.Context, name string) *v1.Node {
	if node, asked := n.nodes[name]; asked || n.listed || n.failure != nil || name == "" {
		return node
	}
	if len(n.nodes) == mostSingleNodes {
		var all []*v1.Node
		all, n.listed = n.cluster.Nodes(ctx, "", "")
		for _, node := range all {
			n.nodes[node.Name] = node
		}
		if n.listed {
			return n.nodes[name]
		}
	}
	switch node, err := n.cluster.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{}); {
	case err == nil:
		n.nodes[name] = node
	case apierrors.IsNotFound(err):
		n.nodes[name] = nil
	default:
		n.failure = err
	}
	return n.nodes[name]
}
