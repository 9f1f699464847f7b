package nodes

import (
	"context"
	"slices"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"headroom.internal/headroom/internal/model/admission"
)

const claimPoll = 5 * time.Millisecond

// claims is the ledger of pods that have been let through to a node, and that the API does not yet show there.
// Each node has its own lock, so that a decision on one node delays none on another.
type claims struct {
	lifetime time.Duration

	// mu guards the two maps, and is never held during a decision.
	mu     sync.Mutex
	byNode map[string]*nodeClaims
	// nodeOf is needed because an interrupted watch may show a pod's end without ever having shown it bound.
	nodeOf map[types.UID]string
}

type nodeClaims struct {
	// users counts the callers that hold or await mu. It belongs to the ledger's lock.
	users int

	mu     sync.Mutex
	pods   []*v1.Pod
	newest time.Time
}

func newClaims(lifetime time.Duration) claims {
	return claims{lifetime: lifetime, byNode: map[string]*nodeClaims{}, nodeOf: map[types.UID]string{}}
}

// with runs use while it holds the lock of one node.
func (c *claims) with(node string, use func(*nodeClaims)) {
	c.mu.Lock()
	entry := c.byNode[node]
	if entry == nil {
		entry = &nodeClaims{}
		c.byNode[node] = entry
	}
	entry.users++
	c.mu.Unlock()

	defer func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if entry.users--; entry.users == 0 && len(entry.pods) == 0 {
			delete(c.byNode, node)
		}
	}()
	entry.mu.Lock()
	defer entry.mu.Unlock()
	use(entry)
}

func (c *claims) node(pod types.UID) (string, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	node, claimed := c.nodeOf[pod]
	return node, claimed
}

// View is a node with its pods, the pods that have claimed room on it, and its nominees. It is nil if there is no such node.
func (s *State) View(name string) (node *admission.Node) {
	s.claims.with(name, func(claimed *nodeClaims) { node = s.view(name, claimed, "") })
	return node
}

// view must run under the node's lock, or a pod could move from the ledger to the informer and be seen in neither.
func (s *State) view(name string, claimed *nodeClaims, except types.UID) *admission.Node {
	object := s.Node(name)
	if object == nil {
		return nil
	}
	pods := s.PodsOn(name)
	for _, pod := range claimed.pods {
		if !slices.ContainsFunc(pods, hasUID(pod.UID)) {
			pods = append(pods, pod)
		}
	}
	if except != "" {
		pods = slices.DeleteFunc(pods, hasUID(except))
	}
	return admission.NewNode(object, pods, s.Reports.Get(name)).WithNominees(s.nominees(name)).WithRestarting(s.Restarting()[name])
}

// Claim decides on a pod against the newest state of the node that pod.Spec.NodeName names. If goes then returns true,
// the pod counts on that node until it is seen there, ends or is released. No other claim on the node comes in between.
// A node that does not exist is passed as nil, and its outcome is unknown.
func (s *State) Claim(pod *admission.Pod, policy admission.Policy, goes func(admission.Decision, *admission.Node) bool) (decision admission.Decision, went bool) {
	object := pod.Object()
	name := object.Spec.NodeName
	s.claims.with(name, func(claimed *nodeClaims) {
		node := s.view(name, claimed, object.UID)
		decision = admission.Decision{Outcome: admission.Unknown}
		if node != nil {
			decision = admission.Decide(pod, node, policy).At(time.Now())
		}
		if went = goes(decision, node); !went || node == nil {
			return
		}
		claimed.pods = append(slices.DeleteFunc(claimed.pods, hasUID(object.UID)), object)
		claimed.newest = time.Now()
		s.claims.mu.Lock()
		defer s.claims.mu.Unlock()
		s.claims.nodeOf[object.UID] = name
		if s.claims.lifetime > 0 {
			time.AfterFunc(s.claims.lifetime, func() { s.Release(object.UID) })
		}
	})
	return decision, went
}

// AwaitClaims returns once a node has no claims, or the newest one that it has now is that old. It tells whether it waited.
func (s *State) AwaitClaims(ctx context.Context, node string, age time.Duration) (waited bool) {
	var deadline time.Time
	s.claims.with(node, func(claimed *nodeClaims) { deadline = claimed.newest.Add(age) })
	if !time.Now().Before(deadline) {
		return false
	}
	// A timeout means that the pod may never come.
	_ = wait.PollUntilContextTimeout(ctx, claimPoll, time.Until(deadline), true, func(context.Context) (none bool, _ error) {
		s.claims.with(node, func(claimed *nodeClaims) { none = len(claimed.pods) == 0 })
		return none, nil
	})
	return true
}

// Release ends a pod's claim, if it has one.
func (s *State) Release(pod types.UID) {
	name, claimed := s.claims.node(pod)
	if !claimed {
		return
	}
	s.claims.with(name, func(claimed *nodeClaims) {
		claimed.pods = slices.DeleteFunc(claimed.pods, hasUID(pod))
		s.claims.mu.Lock()
		defer s.claims.mu.Unlock()
		if s.claims.nodeOf[pod] == name {
			delete(s.claims.nodeOf, pod)
		}
	})
}

func hasUID(uid types.UID) func(*v1.Pod) bool {
	return func(pod *v1.Pod) bool { return pod.UID == uid }
}
