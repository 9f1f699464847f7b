package nodeadmission

import (
	fwk "k8s.io/kube-scheduler/framework"

	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/model/packing"
	"headroom.internal/headroom/pkg/plugins/internal/ranking"
)

// A fit is how every pod of one shape fits a node's zones.
type fit struct {
	shape shapeNumber
	packing.Fit
}

// ranks tells whether the profile chooses among the pod's nodes by their zones.
func (p *plugin) ranks(pod *admission.Pod) bool {
	return packing.Concerns(pod) && p.cluster.Reports.AnyZones() && p.stock.Scores(ranking.Plugin)
}

// candidate is the cycle's ranking.Source. Only the nodes that get as far as scoring pay for it, once for each change.
func (p *plugin) candidate(q question, info fwk.NodeInfo) packing.Candidate {
	node, shape := p.nodes.get(info, q.pod.Object()), q.passed.shape
	slot := &node.fits[shape%shapesPerNode]
	found := slot.Load()
	if found == nil || found.shape != shape {
		found = &fit{shape, packing.Of(admission.Decide(q.pod, node.Node, q.policy), node.Node)}
		if shape != noShape && node.Ordinary() {
			slot.Store(found)
		}
	}
	return packing.NewCandidate(info, node.Node, q.pod, &found.Fit)
}
