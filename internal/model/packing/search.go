package packing

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
	schedutil "k8s.io/kubernetes/pkg/scheduler/util"

	"headroom.internal/headroom/internal/model/admission"
	configv1 "headroom.internal/headroom/pkg/apis/config/v1"
)

// Past one of these limits a search gives up, since it would save little work.
const (
	mostUnranked = 16
	mostRejected = 64
)

// Search finds the nodes that Choose could name, without a decision on each node. It estimates the pod's fit from each
// node's Room, and has only a node that would beat the best so far put through the filters.
// The pod must have no preference among nodes but their taints.
type Search struct {
	strategy configv1.Strategy
	// wanted is about how many nodes that would take the pod are to be seen.
	wanted int
	needs  []need
	// millicores and scalars are what the pod takes from a node's totals.
	millicores int64
	scalars    []need

	// best has passed the filters, and ties look as good. unranked may win or lose for other reasons than their fit.
	best           Candidate
	ties, unranked []fwk.NodeInfo

	// tried counts the nodes that were sent to the filters, and untried the others that seem to have room.
	tried, passed, untried int
	// narrow counts the nodes none of whose zones could hold the whole pod.
	narrow int
}

// NewSearch returns nil for a pod whose fit cannot be estimated.
func NewSearch(strategy configv1.Strategy, pod *admission.Pod, wanted int) *Search {
	total, known := pod.AlignedTotal()
	if !known {
		return nil
	}
	s := &Search{strategy: strategy, wanted: wanted, needs: needsOf(total), millicores: pod.Requests()[v1.ResourceCPU]}
	for _, n := range s.needs {
		if schedutil.IsScalarResourceName(n.name.Value()) {
			s.scalars = append(s.scalars, n)
		}
	}
	return s
}

// HasRoom is false for a node whose totals are plainly too small. It is much cheaper than the stock filter.
func (s *Search) HasRoom(node fwk.NodeInfo) bool {
	has := node.GetAllocatable()
	return has.GetMilliCPU()-node.GetRequested().GetMilliCPU() >= s.millicores &&
		!slices.ContainsFunc(s.scalars, func(n need) bool { return has.GetScalarResources()[n.name.Value()] < n.amount })
}

// Beats tells whether a node looks better than the best so far. If it then passes the filters, call Passed.
func (s *Search) Beats(node fwk.NodeInfo, room *Room) bool {
	estimate, found := room.estimate(s.needs)
	switch {
	case room.doubtful: // It loses to any node that is known to admit the pod.
	case !found:
		s.narrow++
	case !estimate.known():
		s.unranked = append(s.unranked, node)
	default:
		order := s.against(&estimate)
		if order < 0 {
			s.tried++
			return true
		}
		if s.untried++; order == 0 {
			s.ties = append(s.ties, node)
		}
	}
	return false
}

// against is negative for a fit that beats the best so far.
func (s *Search) against(fit *Fit) int {
	if s.best.fit == nil {
		return -1
	}
	return compare(s.strategy, fit, s.best.fit)
}

// Passed takes a node that has passed the filters.
func (s *Search) Passed(c Candidate) {
	s.passed++
	switch {
	case !c.fit.known() || c.mayFail || c.Discouraged():
		s.unranked = append(s.unranked, c.Node)
	case s.against(c.fit) < 0:
		s.best, s.ties = c, s.ties[:0]
	case s.against(c.fit) == 0:
		s.ties = append(s.ties, c.Node)
	}
}

func (s *Search) gaveUp() bool {
	return len(s.unranked) > mostUnranked || s.tried-s.passed > mostRejected || s.best.fit == nil && s.narrow >= s.wanted
}

// Over tells whether the search has seen enough. It supposes that the nodes which it did not try would pass the filters
// as often as those that it did.
func (s *Search) Over() bool {
	return s.gaveUp() || s.tried > 0 && (s.tried+s.untried)*s.passed >= s.wanted*s.tried
}

// Result names a node that has passed the filters, and all nodes that could win, that one included.
// It is empty if the search cannot tell.
func (s *Search) Result() (passed string, shortlist sets.Set[string]) {
	// A pod that must span zones anyway may do better on a narrow node.
	if s.gaveUp() || s.best.fit == nil || s.narrow > 0 && s.best.fit.zones > 1 {
		return "", nil
	}
	passed = s.best.Node.Node().Name
	shortlist = sets.New(passed)
	for _, node := range slices.Concat(s.ties, s.unranked) {
		shortlist.Insert(node.Node().Name)
	}
	return passed, shortlist
}
