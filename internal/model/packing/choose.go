package packing

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"

	"headroom.internal/headroom/internal/model/admission"
	configv1 "headroom.internal/headroom/pkg/apis/config/v1"
)

// Weight is the plugin's default weight. It outweighs the stock scores that spread pods unasked, whose weights add up to 5.
const Weight = 10

// Concerns tells whether any node could be better for the pod than another.
func Concerns(pod *admission.Pod) bool {
	return pod.Aligned() || pod.MapsPages() || pod.SetsUnsafeSysctl()
}

// Candidate is a node that admits the pod.
type Candidate struct {
	Node fwk.NodeInfo
	fit  *Fit
	// mayFail tells that the host has taken hugepages which the pod would need, or that its sysctl may be forbidden.
	mayFail bool
}

// NewCandidate takes the fit apart from the pod, since all pods of one shape share it.
func NewCandidate(info fwk.NodeInfo, node *admission.Node, pod *admission.Pod, fit *Fit) Candidate {
	return Candidate{info, fit, fit.lacksPages || node.LacksPages(pod) || node.MayForbid(pod)}
}

// Discouraged tells whether the node has a taint that pods should avoid if they can.
func (c Candidate) Discouraged() bool {
	return slices.ContainsFunc(c.Node.Node().Spec.Taints, func(taint v1.Taint) bool { return taint.Effect == v1.TaintEffectPreferNoSchedule })
}

// Differ tells whether there is anything to choose by.
func Differ(candidates []Candidate) bool {
	return slices.ContainsFunc(candidates, func(c Candidate) bool { return c.fit.known() || c.mayFail })
}

// Choose names the candidates that are best for the pod, among which the stock scores should decide. Preferred narrows
// candidates to those that suit the wishes of users best. The cluster is all nodes, candidates or not.
func Choose(strategy configv1.Strategy, candidates []Candidate, preferred func([]Candidate) []Candidate, cluster []fwk.NodeInfo) sets.Set[string] {
	// That the pod runs at all comes even before its preferences.
	candidates = preferred(avoiding(candidates, func(c Candidate) bool { return c.mayFail }))
	if slices.ContainsFunc(candidates, func(c Candidate) bool { return c.fit.known() }) {
		// A node that is known to admit the pod comes before one that may reject it.
		candidates = avoiding(candidates, func(c Candidate) bool { return c.fit.doubtful })
	}

	var best *Fit
	var unranked []fwk.NodeInfo
	for _, c := range candidates {
		if !c.fit.known() {
			unranked = append(unranked, c.Node)
		} else if best == nil || compare(strategy, c.fit, best) < 0 {
			best = c.fit
		}
	}
	chosen := sets.New[string]()
	if len(unranked) > 0 {
		// Such a node keeps the share of pods that spreading would give it, and takes those that would do harm elsewhere.
		takesAll, average := best == nil || best.split || best.stranded > 0, load(cluster...)
		for _, node := range unranked {
			if takesAll || load(node) <= average {
				chosen.Insert(node.Node().Name)
			}
		}
		if takesAll {
			return chosen
		}
	}
	for _, c := range candidates {
		if c.fit.known() && compare(strategy, c.fit, best) == 0 {
			chosen.Insert(c.Node.Node().Name)
		}
	}
	return chosen
}

// avoiding leaves out the worse candidates, unless that would leave none.
func avoiding(candidates []Candidate, worse func(Candidate) bool) []Candidate {
	if slices.ContainsFunc(candidates, worse) {
		if rest := slices.DeleteFunc(slices.Clone(candidates), worse); len(rest) > 0 {
			return rest
		}
	}
	return candidates
}

// load is the part of the nodes' CPUs that pods have requested.
func load(nodes ...fwk.NodeInfo) float64 {
	var requested, allocatable int64
	for _, node := range nodes {
		requested += node.GetRequested().GetMilliCPU()
		allocatable += node.GetAllocatable().GetMilliCPU()
	}
	return float64(requested) / float64(max(allocatable, 1))
}
