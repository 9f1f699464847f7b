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
	return pod.Aligned() && p.cluster.Reports.AnyZones() && p.stock.Scores(ranking.Plugin)
}

// fitOn is the cycle's ranking.Source. Only the nodes that get as far as scoring pay for it, once for each change.
func (p *plugin) fitOn(q question, info fwk.NodeInfo) *packing.Fit {
	node, shape := p.nodes.get(info, q.pod.Object()), q.passed.shape
	slot := &node.fits[shape%shapesPerNode]
	if known := slot.Load(); known != nil && known.shape == shape {
		return &known.Fit
	}
	found := &fit{shape, packing.Of(admission.Decide(q.pod, node.Node, q.policy).Placement.Landing())}
	if shape != noShape && node.Ordinary() {
		slot.Store(found)
	}
	return &found.Fit
}
