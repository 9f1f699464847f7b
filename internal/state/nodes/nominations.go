package nodes

import (
	"slices"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"headroom.internal/headroom/internal/model/admission"
)

const (
	// A nominee's scheduler may be down, so a node with no victim left keeps the room only for nominationSpan.
	nominationSpan = 30 * time.Second
	// provisioningSpan is for a nominee whose volumes or devices are being made ready. It is upstream's timeout for that.
	provisioningSpan = 10 * time.Minute
)

// nominations times the nominees whose node has no victim left.
type nominations struct {
	mu    sync.Mutex
	waits map[types.UID]*nomineeWait
}

type nomineeWait struct {
	timer  *time.Timer
	lapsed bool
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
	n.mu.Lock()
	defer n.mu.Unlock()
	wait := n.waits[nominee.UID]
	return wait != nil && wait.lapsed
}

// followNominations takes both sides of a pod's change. A change to a nominee shows that its scheduler is alive.
func (s *State) followNominations(sides ...*v1.Pod) {
	for _, pod := range sides {
		switch {
		case pod == nil:
		case admission.Victim(pod):
			for _, nominee := range s.indexed(byNomination, pod.Spec.NodeName) {
				s.restartWait(nominee)
			}
			s.nomineesChanged(pod.Spec.NodeName)
		case admission.NominatedTo(pod) != "":
			s.restartWait(pod)
			s.nomineesChanged(admission.NominatedTo(pod))
		}
	}
}

func (s *State) restartWait(nominee *v1.Pod) {
	n := &s.nominations
	n.mu.Lock()
	defer n.mu.Unlock()
	if wait := n.waits[nominee.UID]; wait != nil {
		wait.timer.Stop()
		delete(n.waits, nominee.UID)
	}
	current := s.Current(nominee)
	if current == nil {
		return
	}
	node, span, wait := admission.NominatedTo(current), nominationSpan, &nomineeWait{}
	if node == "" || slices.ContainsFunc(s.PodsOn(node), admission.Victim) {
		return
	}
	if admission.Provisions(current) {
		span = provisioningSpan
	}
	wait.timer = time.AfterFunc(span, func() {
		n.mu.Lock()
		wait.lapsed = true
		n.mu.Unlock()
		s.nomineesChanged(node)
	})
	if n.waits == nil {
		n.waits = map[types.UID]*nomineeWait{}
	}
	n.waits[nominee.UID] = wait
}

func (s *State) nomineesChanged(node string) {
	for _, o := range *s.observers.Load() {
		if o.Nominees != nil {
			o.Nominees(node)
		}
	}
}
