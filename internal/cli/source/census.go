package source

import (
	"cmp"
	"context"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	kubelettypes "k8s.io/kubernetes/pkg/kubelet/types"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/model/numa"
	"headroom.internal/headroom/internal/model/resources"
)

// Census is the nodes with what is on them. Most pods matter only for the room that they take,
// so they are summed as their page passes, and memory follows the nodes rather than the pods.
type Census struct {
	// Nodes are in order of name.
	Nodes []*Node
	// Nominees are the pods to which a scheduler has promised room. A census of one node has none.
	Nominees []*v1.Pod
	// NodesKnown is false when Nodes holds only the names that pods give.
	NodesKnown bool
	// PodsKnown is false when the pods of some namespace could not be counted.
	PodsKnown bool
}

// Node is one node of a census.
type Node struct {
	*v1.Node
	Knowledge admission.Knowledge
	// Kept are the pods that were not summed.
	Kept []*v1.Pod

	summed resources.Amounts
}

// Query says what a census takes in. The zero value takes all nodes, and keeps no more pods than it must.
type Query struct {
	// Name or Selector chooses the nodes.
	Name, Selector string
	// Zones keeps the pods that a node's zones are worked out from.
	Zones bool
	// Keep chooses more pods to keep.
	Keep func(*v1.Pod, *v1.Node) bool
	// Visit sees every pod whole, ended and unbound ones too, with its node if that was read.
	Visit func(*v1.Pod, *v1.Node)
}

// Census reads the nodes, what has been published about them, and their pods.
func (c *Cluster) Census(ctx context.Context, q Query) *Census {
	nodes, nodesKnown := c.Nodes(ctx, q.Name, q.Selector)
	byName := make(map[string]*Node, len(nodes))
	for _, node := range nodes {
		byName[node.Name] = &Node{Node: node, Knowledge: c.knowledge(ctx, node.Name), summed: resources.Amounts{}}
	}

	var selectors []fields.Selector
	if q.Visit == nil {
		selectors = append(selectors, fields.OneTermNotEqualSelector("status.phase", string(v1.PodSucceeded)),
			fields.OneTermNotEqualSelector("status.phase", string(v1.PodFailed)))
	}
	if q.Name != "" {
		selectors = append(selectors, fields.OneTermEqualSelector("spec.nodeName", q.Name))
	}
	var nominees []*v1.Pod
	podsKnown := c.EachPod(ctx, "", fields.AndSelectors(selectors...).String(), func(pod *v1.Pod) {
		node := byName[pod.Spec.NodeName]
		switch {
		case q.Visit != nil && node != nil && nodesKnown:
			q.Visit(pod, node.Node)
		case q.Visit != nil:
			q.Visit(pod, nil)
		}
		if admission.NominatedTo(pod) != "" && !podutil.IsPodTerminal(pod) {
			nominees = append(nominees, Trim(pod))
		}
		if pod.Spec.NodeName == "" || podutil.IsPodTerminal(pod) {
			return
		}
		if node == nil && !nodesKnown && q.Selector == "" {
			node = &Node{Node: &v1.Node{ObjectMeta: metav1.ObjectMeta{Name: pod.Spec.NodeName}}, summed: resources.Amounts{}}
			byName[node.Name] = node
		}
		if node != nil {
			node.add(pod, q)
		}
	})
	for _, node := range byName {
		if known := &node.Knowledge; q.Zones && known.Facts == nil && known.Topology != nil {
			// The report learns which pods it counts now, before a simulation takes any away.
			known.Topology, _ = known.Topology.Compare(node.Kept)
		}
	}
	return &Census{NodesKnown: nodesKnown, PodsKnown: podsKnown, Nominees: nominees,
		Nodes: slices.SortedFunc(maps.Values(byName), func(a, b *Node) int { return cmp.Compare(a.Name, b.Name) })}
}

func (n *Node) add(pod *v1.Pod, q Query) {
	// Facts name the pods that hold something. An exporter's report has a fingerprint of all of them.
	zoned := q.Zones && (n.Knowledge.Facts != nil && numa.NewPod(pod) != nil || n.Knowledge.Facts == nil && n.Knowledge.Topology != nil)
	mirror := n.Knowledge.Facts != nil && kubelettypes.IsMirrorPod(pod)
	// Keep comes first, since it may take note of what it sees.
	if q.Keep != nil && q.Keep(pod, n.Node) || zoned || mirror {
		n.Kept = append(n.Kept, Trim(pod))
	} else {
		n.summed.Add(resources.Of(pod))
	}
}

// blank stands for a summed pod. It takes a slot on a node and nothing else.
var blank = &v1.Pod{ObjectMeta: metav1.ObjectMeta{UID: "blank"}}

// Pods is as many pods as the node has, requesting as much: those kept, one with the sum of the others, then blanks.
func (n *Node) Pods() []*v1.Pod {
	count := int(n.summed[v1.ResourcePods])
	if count == 0 {
		return slices.Clone(n.Kept)
	}
	requests := v1.ResourceList{}
	for name, amount := range n.summed {
		if name != v1.ResourcePods {
			requests[name] = *answer.Quantity(name, amount)
		}
	}
	sum := &v1.Pod{
		ObjectMeta: metav1.ObjectMeta{UID: types.UID("sum-" + n.Name)},
		Spec:       v1.PodSpec{NodeName: n.Name, Containers: []v1.Container{{Resources: v1.ResourceRequirements{Requests: requests}}}},
	}
	return slices.Concat(n.Kept, []*v1.Pod{sum}, slices.Repeat([]*v1.Pod{blank}, count-1))
}

// Admission is the node as its kubelet sees it.
func (n *Node) Admission() *admission.Node { return admission.NewNode(n.Node, n.Pods(), n.Knowledge) }
