package admission

import (
	"slices"
	"sync"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"headroom.internal/headroom/internal/base/names"
	buildversion "headroom.internal/headroom/internal/base/version"
	"headroom.internal/headroom/internal/model/numa"
	"headroom.internal/headroom/internal/model/refusal"
	"headroom.internal/headroom/internal/model/resources"
)

// Zones is a node's NUMA state, from whichever layer of knowledge has it.
type Zones interface {
	Admit(*numa.Pod) numa.Verdict
	Zones() []numa.ZoneUsage
	Outlook() numa.Outlook
	Doubt() string
}

// Node is a node with the pods on it, as its kubelet counts them. It is safe for concurrent use.
type Node struct {
	object     *v1.Node
	pods       []*v1.Pod
	knowledge  Knowledge
	trouble    trouble
	hidden     []StaticPod
	nominees   []*v1.Pod
	restarting []*v1.Pod
	*derived
}

// derived is worked out on first use, since most pods need none of it.
type derived struct {
	requestedOnce, zonesOnce sync.Once
	requested                resources.Amounts
	zones                    Zones
}

// NewNode takes the pods that are bound to a node, or about to be, and that have not ended.
// The pod to be judged must not be among them.
func NewNode(node *v1.Node, pods []*v1.Pod, knowledge Knowledge) *Node {
	n := &Node{object: node, pods: pods, knowledge: knowledge, trouble: troubleOf(node), derived: &derived{}}
	if knowledge.Facts != nil {
		for _, static := range knowledge.Facts.staticPods {
			mirrors := func(pod *v1.Pod) bool { return pod.Annotations[v1.MirrorPodAnnotationKey] == string(static.UID) }
			if !slices.ContainsFunc(pods, mirrors) {
				n.hidden = append(n.hidden, static)
			}
		}
	}
	return n
}

// Exempt tells whether an operator has turned Headroom's checks off for a node.
func Exempt(node *v1.Node) bool { return node.Labels[names.ExemptNodeLabel] == "true" }

// Object is the Node in the API.
func (n *Node) Object() *v1.Node { return n.object }

// Pods are the API's pods on the node.
func (n *Node) Pods() []*v1.Pod { return n.pods }

// HiddenPods are the static pods that take room but have no mirror in the API.
func (n *Node) HiddenPods() []StaticPod { return n.hidden }

// Ordinary tells that the node is not in trouble, and that the API shows all its pods.
func (n *Node) Ordinary() bool { return n.trouble == trouble{} && len(n.hidden) == 0 }

// Allocatable is the node's room for a resource, and whether the node lists that resource at all.
func (n *Node) Allocatable(name v1.ResourceName) (amount int64, listed bool) {
	quantity, listed := n.object.Status.Allocatable[name]
	return resources.Value(name, quantity), listed
}

// Requested is what all pods take, hidden ones included. The caller must not change it.
func (n *Node) Requested() resources.Amounts {
	n.requestedOnce.Do(func() { n.requested = n.requestedBy(func(*v1.Pod) bool { return true }) })
	return n.requested
}

// requestedBy sums the hidden pods and those of the API's that count.
func (n *Node) requestedBy(counts func(*v1.Pod) bool) resources.Amounts {
	sum := resources.Amounts{}
	for _, pod := range n.pods {
		if counts(pod) {
			sum.AddPod(pod)
		}
	}
	for _, pod := range n.hidden {
		sum.Add(pod.Requests)
	}
	return sum
}

// Free is what is left of a resource, and never negative.
func (n *Node) Free(name v1.ResourceName) int64 {
	allocatable, _ := n.Allocatable(name)
	return max(0, allocatable-n.Requested()[name])
}

// Zones is nil when nothing has been published about the node's zones.
func (n *Node) Zones() Zones {
	n.zonesOnce.Do(func() {
		switch n.Source() {
		case refusal.Facts:
			n.zones = n.knowledge.Facts.zones.With(n.pods)
		case refusal.Topology:
			n.zones = n.knowledge.Topology.On(n.object, n.pods)
		}
	})
	return n.zones
}

// Source is the best layer of knowledge that the node has.
func (n *Node) Source() refusal.Source {
	switch {
	case n.knowledge.Facts != nil:
		return refusal.Facts
	case n.knowledge.Topology != nil:
		return refusal.Topology
	}
	return refusal.API
}

// modelledMinor is the newest kubelet whose rules are known here.
const modelledMinor = buildversion.Minor

// kubeletMinor takes a kubelet of unknown version for the modelled one.
func (n *Node) kubeletMinor() uint {
	parsed, err := version.ParseGeneric(n.object.Status.NodeInfo.KubeletVersion)
	if err != nil {
		return modelledMinor
	}
	return parsed.Minor()
}

// Knowledge is what the node was made with.
func (n *Node) Knowledge() Knowledge { return n.knowledge }
