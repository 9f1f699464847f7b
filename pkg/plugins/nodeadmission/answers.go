package nodeadmission

import (
	"sync"

	fwk "k8s.io/kube-scheduler/framework"

	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/model/message"
	"headroom.internal/headroom/internal/model/numa"
	"headroom.internal/headroom/internal/model/packing"
)

const (
	// shapesPerNode is for how many shapes of pod a node remembers its answer.
	shapesPerNode = 32
	// mostShapes bounds the table of shapes, which starts afresh when it is full.
	mostShapes = 1024
)

// question is what one attempt asks of every node.
type question struct {
	pod    *admission.Pod
	policy admission.Policy
	// ranked is set if the profile wants to know how well the pod fits a node's zones.
	ranked bool
	// evicting is set once preemption has removed a pod, or put one back. Its trials are not ranked, and never repeated.
	evicting bool
	// passed is shared by all nodes that take the pod and have no more to say.
	passed *answer
}

// An answer is a node's decision on every pod of one shape.
type answer struct {
	shape shape
	// held is nil for a pod that passes.
	held *refused
	fit  packing.Fit
}

// refused is a decision that keeps the pod off a node, in the form that Filter returns.
type refused struct {
	decision admission.Decision
	// The framework writes the plugin's name into the status, so nodes cannot share one.
	status *fwk.Status
	cause  string
}

// ask decides only if the node has not yet answered a pod of the same shape.
func (n *cachedNode) ask(q question) *answer {
	if n.AwaitsGroupOf(q.pod.Object()) {
		return q.answerOf(n.Node)
	}
	slot := &n.answers[q.passed.shape.slot]
	if known := slot.Load(); known != nil && known.shape == q.passed.shape {
		return known
	}
	given := q.answerOf(n.Node)
	if n.Ordinary() && !q.evicting {
		slot.Store(given)
	}
	return given
}

func (q question) answerOf(node *admission.Node) *answer {
	decision := admission.Decide(q.pod, node, q.policy)
	if decision.Holds() {
		return &answer{shape: q.passed.shape, held: &refused{decision, message.Held(decision), string(decision.Hardest().Cause)}}
	}
	if q.ranked && !q.evicting {
		if fit := packing.Of(decision, node); fit != (packing.Fit{}) {
			return &answer{shape: q.passed.shape, fit: fit}
		}
	}
	return q.passed
}

// A shape stands for the pods that every ordinary node treats alike. It is quicker to compare than their numa.Shape.
type shape struct {
	number uint32
	// slot is its place among a node's answers.
	slot uint8
}

// shapes hands out slots in turn, so that recent shapes use different ones.
type shapes struct {
	mu    sync.Mutex
	known map[numa.Shape]shape
	last  uint32
}

func (s *shapes) of(pod *admission.Pod, policy admission.Policy) shape {
	// A DeviceClass can come or go while a node stays the same, so an answer that depends on one serves no later attempt.
	unlikeOthers := !policy.StockFiltersPassed || pod.Particular() || pod.UsesDRA(policy)
	s.mu.Lock()
	defer s.mu.Unlock()
	if unlikeOthers {
		s.last++
		return shape{s.last, shapesPerNode}
	}
	found, ok := s.known[pod.Shape()]
	if !ok {
		if s.known == nil || len(s.known) == mostShapes {
			s.known = map[numa.Shape]shape{}
		}
		s.last++
		found = shape{s.last, uint8(len(s.known) % shapesPerNode)}
		s.known[pod.Shape()] = found
	}
	return found
}
