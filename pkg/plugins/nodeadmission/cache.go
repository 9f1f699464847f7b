package nodeadmission

import (
	"sync"
	"sync/atomic"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"headroom.internal/headroom/internal/admission"
	"headroom.internal/headroom/internal/explain"
	"headroom.internal/headroom/internal/numa"
)

const (
	// shapesPerNode is for how many shapes of pod a node remembers its answer.
	shapesPerNode = 32
	// mostShapes bounds the shapes that have a number. Beyond it all get new ones.
	mostShapes = 1024
)

// nodeCache keeps each node in the form that the model takes, for as long as the node stays the same.
type nodeCache struct {
	knowledge func(node string) admission.Knowledge
	entries   sync.Map
}

type cachedNode struct {
	// generation changes with every change to a NodeInfo, those that preemption tries out included.
	generation int64
	// node is nil if it is exempt.
	node *admission.Node
	// A bind changes one node in thousands, so most answers are repeats.
	answers [shapesPerNode]atomic.Pointer[answer]
}

// An answer is what a node says to every pod of a shape.
type answer struct {
	shape shapeNumber
	// status is nil for a pod that passes. The framework writes the plugin's name into it, so nodes cannot share one.
	status *fwk.Status
	cause  string
}

func (c *nodeCache) get(info fwk.NodeInfo) *cachedNode {
	object := info.Node()
	if value, ok := c.entries.Load(object.Name); ok {
		if entry := value.(*cachedNode); entry.generation == info.GetGeneration() {
			return entry
		}
	}
	entry, knowledge := &cachedNode{generation: info.GetGeneration()}, c.knowledge(object.Name)
	if !admission.Exempt(object) {
		pods := make([]*v1.Pod, len(info.GetPods()))
		for i, pod := range info.GetPods() {
			pods[i] = pod.GetPod()
		}
		entry.node = admission.NewNode(object, pods, knowledge)
	}
	c.entries.Store(object.Name, entry)
	if c.knowledge(object.Name) != knowledge { // Its call of forget may have come before the Store.
		c.forget(object.Name)
	}
	return entry
}

// forget must follow each change in the knowledge of a node. After other changes it only lets go of old objects.
func (c *nodeCache) forget(name string) { c.entries.Delete(name) }

// ask turns to the model only if the node has not yet answered a pod of that shape. Nodes that admit it share passed.
func (n *cachedNode) ask(pod *admission.Pod, passed *answer) *answer {
	if n.node == nil {
		return passed
	}
	slot := &n.answers[passed.shape%shapesPerNode]
	if known := slot.Load(); known != nil && known.shape == passed.shape {
		return known
	}
	given := passed
	if verdict := n.node.Check(pod); verdict.Refused {
		given = &answer{passed.shape, explain.Refused(verdict.Refusal), string(verdict.Refusal.Cause)}
	}
	if passed.shape != noShape && n.node.Ordinary() {
		slot.Store(given)
	}
	return given
}

// A shapeNumber stands for the pods that every ordinary node treats alike.
type shapeNumber uint32

const noShape shapeNumber = 0

// shapeNumbers counts upwards, so that the latest shapes take different places in a node's memory.
type shapeNumbers struct {
	mu    sync.Mutex
	known map[numa.Shape]shapeNumber
	last  shapeNumber
}

func (s *shapeNumbers) of(pod *admission.Pod) shapeNumber {
	if pod.Particular() {
		return noShape
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	number, ok := s.known[pod.Shape()]
	if !ok {
		if s.known == nil || len(s.known) == mostShapes {
			s.known = map[numa.Shape]shapeNumber{}
		}
		s.last++
		number, s.known[pod.Shape()] = s.last, s.last
	}
	return number
}
