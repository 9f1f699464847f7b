package nodeadmission

import (
	"slices"
	"sync"
	"sync/atomic"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/model/packing"
)

// nodeCache keeps each node in the form that the model takes, with its latest answers, until the node changes.
// A bind changes one node in thousands, so most answers can be repeated. It is the only cache of decisions.
type nodeCache struct {
	knowledge func(node string) admission.Knowledge

	mu sync.RWMutex
	// The framework gives a NodeInfo a new generation at each change, in preemption's trials too. No two nodes
	// share one, so it identifies both the node and its state.
	byGeneration map[int64]*cachedNode
	generations  map[string]int64
}

func newNodeCache(knowledge func(node string) admission.Knowledge) *nodeCache {
	return &nodeCache{knowledge: knowledge, byGeneration: map[int64]*cachedNode{}, generations: map[string]int64{}}
}

type cachedNode struct {
	*admission.Node
	// nominees are the pods that the framework has added to the NodeInfo because it has promised them room.
	nominees []*v1.Pod
	roomOnce sync.Once
	zoneRoom packing.Room
	// answers has one more slot, for a pod that is like no other.
	answers [shapesPerNode + 1]atomic.Pointer[answer]
}

func (n *cachedNode) room() *packing.Room {
	n.roomOnce.Do(func() { n.zoneRoom = packing.RoomOf(n.Node) })
	return &n.zoneRoom
}

// get compares the pods one by one if the pod being placed belongs to a group. While the scheduler
// tries out places for a group, it adds and removes the members without changing the generation.
func (c *nodeCache) get(info fwk.NodeInfo, placing *v1.Pod) *cachedNode {
	grouped := admission.GroupOf(placing) != ""
	generation, pods := info.GetGeneration(), info.GetPods()
	c.mu.RLock()
	entry := c.byGeneration[generation]
	c.mu.RUnlock()
	if entry != nil && len(entry.Pods()) == len(pods) && (!grouped || slices.EqualFunc(entry.Pods(), pods, samePod)) {
		return entry
	}

	object := info.Node()
	entry, knowledge := &cachedNode{}, c.knowledge(object.Name)
	residents := make([]*v1.Pod, 0, len(pods))
	unbound := false
	for _, info := range pods {
		pod := info.GetPod()
		unbound = unbound || pod.Spec.NodeName == ""
		switch {
		case pod.Spec.NodeName != "":
			residents = append(residents, pod)
		case !admission.SameGroup(pod, placing):
			entry.nominees = append(entry.nominees, pod)
		case !slices.ContainsFunc(residents, func(other *v1.Pod) bool { return other.UID == pod.UID }):
			// Group preemption adds the other members with no node name, perhaps on top of their nominations.
			residents = append(residents, pod)
		}
	}
	entry.Node = admission.NewNode(object, residents, knowledge)
	if unbound {
		return entry // This NodeInfo is used once.
	}
	c.store(object.Name, generation, entry)
	if c.knowledge(object.Name) != knowledge {
		// The knowledge changed meanwhile, and the forget for that change may have run before our store.
		c.forget(object.Name)
	}
	return entry
}

func samePod(pod *v1.Pod, info fwk.PodInfo) bool { return pod == info.GetPod() }

func (c *nodeCache) store(name string, generation int64, entry *cachedNode) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.byGeneration, c.generations[name])
	c.generations[name], c.byGeneration[generation] = generation, entry
}

// forget must follow each change in the knowledge of a node, since that does not change its generation.
// After any other change it is optional, and frees the old objects sooner.
func (c *nodeCache) forget(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.byGeneration, c.generations[name])
	delete(c.generations, name)
}
