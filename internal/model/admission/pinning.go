package admission

import (
	"cmp"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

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
	return k.Facts.zones.Granted(pod, cmp.Or(types.UID(pod.Annotations[v1.MirrorPodAnnotationKey]), pod.UID))
}

// Usable is what is free of a resource, less the hugepages that the host has taken.
func (n *Node) Usable(name v1.ResourceName) int64 {
	return n.Mappable(name, AllZones, n.Free(name))
}

// Unmappable is how much of an admitted pod's hugepages the host has taken, on the node or in the zones that the pod gets.
func (n *Node) Unmappable(p *Pod, name v1.ResourceName) int64 {
	if n.TakenByHost(name, AllZones) == 0 {
		return 0
	}
	landing := n.align(p, Policy{}).Placement.Landing()
	var zones uint64
	var left int64
	for z, zone := range landing.After {
		for i, r := range zone.Resources {
			if r.Name == name && r.Free < landing.Before[z].Resources[i].Free {
				zones, left = zones|1<<zone.ID, left+r.Free
			}
		}
	}
	asked := p.requests[name]
	return max(0, asked-min(n.Usable(name), n.Mappable(name, zones, left+asked)))
}
