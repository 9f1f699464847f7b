package packing

import (
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"

	configv1 "headroom.internal/headroom/pkg/apis/config/v1"
)

// Weight is the plugin's default weight. It outweighs the stock scores that spread pods unasked, whose weights add up to 5.
const Weight = 10

// Candidate is a node that admits the pod.
type Candidate struct {
	Node fwk.NodeInfo
	Fit  *Fit
}

// Choose names the candidates that are best for the pod, among which the stock scores should decide.
// It returns none if no candidate can be ranked. The cluster is all nodes, candidates or not.
func Choose(strategy configv1.Strategy, candidates []Candidate, cluster []fwk.NodeInfo) sets.Set[string] {
	var best *Fit
	var unranked []fwk.NodeInfo
	for _, c := range candidates {
		if !c.Fit.Known() {
			unranked = append(unranked, c.Node)
		} else if best == nil || Compare(strategy, c.Fit, best) < 0 {
			best = c.Fit
		}
	}
	if best == nil {
		return nil
	}
	chosen := sets.New[string]()
	if len(unranked) > 0 {
		// Such a node keeps the share of pods that spreading would give it, and takes those that would do harm elsewhere.
		harms, average := best.split || best.stranded > 0, load(cluster...)
		for _, node := range unranked {
			if harms || load(node) <= average {
				chosen.Insert(node.Node().Name)
			}
		}
		if harms {
			return chosen
		}
	}
	for _, c := range candidates {
		if c.Fit.Known() && Compare(strategy, c.Fit, best) == 0 {
			chosen.Insert(c.Node.Node().Name)
		}
	}
	return chosen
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
