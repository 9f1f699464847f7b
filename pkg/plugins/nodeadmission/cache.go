package nodeadmission

import (
	"sync"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"headroom.internal/headroom/internal/admission"
)

// nodeCache keeps each node in the form that the model takes, for as long as the node stays the same.
type nodeCache struct{ entries sync.Map }

type cachedNode struct {
	// generation changes with every change to a NodeInfo, those that preemption tries out included.
	generation int64
	knowledge  admission.Knowledge
	node       *admission.Node
}

// get returns nil for a node that is exempt.
func (c *nodeCache) get(info fwk.NodeInfo, knowledge admission.Knowledge) *admission.Node {
	object := info.Node()
	if value, ok := c.entries.Load(object.Name); ok {
		if entry := value.(*cachedNode); entry.generation == info.GetGeneration() && entry.knowledge == knowledge {
			return entry.node
		}
	}
	entry := &cachedNode{generation: info.GetGeneration(), knowledge: knowledge}
	if !admission.Exempt(object) {
		pods := make([]*v1.Pod, len(info.GetPods()))
		for i, pod := range info.GetPods() {
			pods[i] = pod.GetPod()
		}
		entry.node = admission.NewNode(object, pods, knowledge)
	}
	c.entries.Store(object.Name, entry)
	return entry.node
}

// forget lets go of objects that the cache would otherwise keep alive.
func (c *nodeCache) forget(name string) { c.entries.Delete(name) }
