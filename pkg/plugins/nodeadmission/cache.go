package nodeadmission

import (
	"slices"
	"sync"
	"sync/atomic"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/model/message"
	"headroom.internal/headroom/internal/model/numa"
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

	mu sync.RWMutex
	// A generation is never 0, belongs to one node, and changes with that node, in preemption's trials too.
	// Looking up a number spares Filter the reads of the Node and its name.
	byGeneration map[int64]*cachedNode
	generations  map[string]int64
}

func newNodeCache(knowledge func(node string) admission.Knowledge) *nodeCache {
	return &nodeCache{knowledge: knowledge, byGeneration: map[int64]*cachedNode{}, generations: map[string]int64{}}
}

type cachedNode struct {
	pods []*v1.Pod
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

// get takes grouped for a member of a pod group. While the scheduler tries out places for a group,
// it adds and removes the members without changing the generation.
func (c *nodeCache) get(info fwk.NodeInfo, grouped bool) *cachedNode {
	generation, pods := info.GetGeneration(), info.GetPods()
	c.mu.RLock()
	entry := c.byGeneration[generation]
	c.mu.RUnlock()
	if entry != nil && len(entry.pods) == len(pods) && (!grouped || slices.EqualFunc(entry.pods, pods, samePod)) {
		return entry
	}

	object := info.Node()
	entry, knowledge := &cachedNode{pods: make([]*v1.Pod, len(pods))}, c.knowledge(object.Name)
	for i, pod := range pods {
		entry.pods[i] = pod.GetPod()
	}
	if !admission.Exempt(object) {
		entry.node = admission.NewNode(object, entry.pods, knowledge)
	}
	c.store(object.Name, generation, entry)
	if c.knowledge(object.Name) != knowledge { // Its call of forget may have come before the store.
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

// forget must follow each change in the knowledge of a node. After other changes it only lets go of old objects.
func (c *nodeCache) forget(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.byGeneration, c.generations[name])
	delete(c.generations, name)
}

// ask turns to the model only if the node has not yet answered a pod of that shape. Nodes that admit it share passed.
func (n *cachedNode) ask(pod *admission.Pod, passed *answer) *answer {
	if n.node == nil {
		return passed
	}
	slot := &n.answers[passed.shape%shapesPerNode]
	if known := slot.Load(); known != nil && known.shape == passed.shape {
		return known
	}
	given := answerOf(n.node.Check(pod), passed)
	if passed.shape != noShape && n.node.Ordinary() {
		slot.Store(given)
	}
	return given
}

// yield is not remembered, since it hangs on the pod's priority and on pods that are not on the node.
func (n *cachedNode) yield(pod *admission.Pod, nominees []*v1.Pod, passed *answer) *answer {
	if n.node == nil {
		return passed
	}
	return answerOf(n.node.Yield(pod, nominees), passed)
}

func answerOf(verdict admission.Verdict, passed *answer) *answer {
	if !verdict.Refused {
		return passed
	}
	return &answer{passed.shape, message.Refused(verdict.Refusal), string(verdict.Refusal.Cause)}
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
