package admission

import (
	v1 "k8s.io/api/core/v1"

	"headroom.internal/headroom/internal/model/numa"
)

// Pinning is what the containers of a pod would get on a node that admits it. Only facts can tell: an exporter reports
// neither the CPU nor the memory manager's policy.
func (n *Node) Pinning(p *Pod) numa.Pinning {
	view, known := n.Zones().(*numa.View)
	if !known {
		return numa.PinningAsked(p.object, numa.DoubtNoFacts)
	}
	pinning := view.Pinning(p.object)
	for _, name := range p.pageSizes {
		if n.Unmappable(p, name) > 0 {
			pinning.Obstacles = append(pinning.Obstacles, numa.Obstacle{Hindrance: numa.HostPages, Resources: []v1.ResourceName{name}})
			break
		}
	}
	return pinning
}

// Pinning is what the containers of a pod on the node have been given.
func (k Knowledge) Pinning(pod *v1.Pod) numa.Pinning {
	if k.Facts == nil {
		return numa.PinningAsked(pod, numa.DoubtNoFacts)
	}
	return k.Facts.zones.Granted(pod, kubeletUID(pod))
}
