package nodes

import (
	"slices"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"

	"headroom.internal/headroom/internal/model/admission"
)

const (
	// A nominee's scheduler may be down, so a node with no victim left keeps the room only for nominationSpan.
	nominationSpan = 30 * time.Second
	// provisioningSpan is for a nominee whose volumes or devices are being made ready. It is upstream's timeout for that.
	provisioningSpan = 10 * time.Minute
)

// nominations times the nodes that have a nominee and no victim.
type nominations struct {
	mu    sync.Mutex
	waits map[string]*nomineeWait
}

type nomineeWait struct {
	since  time.Time
	timers []*time.Timer
}

// Nominees returns, by node, the pods to which any scheduler has promised room. It is nil if there are none.
func (s *State) Nominees() map[string][]*v1.Pod {
	var byNode map[string][]*v1.Pod
	for _, pod := range s.nominees(anyNode) {
		if byNode == nil {
			byNode = map[string][]*v1.Pod{}
		}
		byNode[pod.Status.NominatedNodeName] = append(byNode[pod.Status.NominatedNodeName], pod)
	}
	return byNode
}

// nominees leaves out the pods that have made a claim, since those count on the node that they are going to.
func (s *State) nominees(node string) []*v1.Pod {
	return slices.DeleteFunc(s.indexed(byNomination, node), func(pod *v1.Pod) bool {
		_, claimed := s.claims.node(pod.UID)
		return claimed || s.nominations.lapsed(pod)
	})
}

func (n *nominations) lapsed(nominee *v1.Pod) bool {
	span := nominationSpan
	if admission.Provisions(nominee) {
		span = provisioningSpan
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	wait := n.waits[nominee.Status.NominatedNodeName]
	return wait != nil && time.Since(wait.since) >= span
}

// followNominations takes both sides of a pod's change.
func (s *State) followNominations(sides ...*v1.Pod) {
	for _, pod := range sides {
		if pod == nil {
			continue
		}
		node := admission.NominatedTo(pod)
		if admission.Victim(pod) {
			node = pod.Spec.NodeName
		}
		if node != "" {
			s.restartWait(node)
			s.nomineesChanged(node)
		}
	}
}

func (s *State) restartWait(node string) {
	n := &s.nominations
	n.mu.Lock()
	defer n.mu.Unlock()
	if wait := n.waits[node]; wait != nil {
		for _, timer := range wait.timers {
			timer.Stop()
		}
		delete(n.waits, node)
	}
	if len(s.indexed(byNomination, node)) == 0 || slices.ContainsFunc(s.PodsOn(node), admission.Victim) {
		return
	}
	wait := &nomineeWait{since: time.Now()}
	for _, span := range []time.Duration{nominationSpan, provisioningSpan} {
		wait.timers = append(wait.timers, time.AfterFunc(span, func() { s.nomineesChanged(node) }))
	}
	if n.waits == nil {
		n.waits = map[string]*nomineeWait{}
	}
	n.waits[node] = wait
}

func (s *State) nomineesChanged(node string) {
	for _, o := range *s.observers.Load() {
		if o.Nominees != nil {
			o.Nominees(node)
		}
	}
}
