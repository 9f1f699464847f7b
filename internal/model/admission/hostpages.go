package admission

import (
	v1 "k8s.io/api/core/v1"
	v1helper "k8s.io/kubernetes/pkg/apis/core/v1/helper"

	"headroom.internal/headroom/pkg/apis/nodefacts/v1alpha1"
)

// hostPages are hugepages of one zone that no pod accounts for. The kubelet takes them for free, and so admits a pod
// that then cannot map its pages.
type hostPages struct {
	zone     int32
	resource v1.ResourceName
	bytes    int64
}

func hostPagesOf(spec *v1alpha1.NodeFactsSpec) (all []hostPages) {
	for _, zone := range spec.Zones {
		for _, memory := range zone.Memory {
			if memory.TakenByHost > 0 {
				all = append(all, hostPages{zone.ID, memory.Resource, min(memory.TakenByHost, memory.Total)})
			}
		}
	}
	return all
}

// AllZones stands for the whole node among sets of zones.
const AllZones = ^uint64(0)

// TakenByHost is how much of a size of hugepages is in use outside all pods, in the zones whose IDs have their bit set.
func (n *Node) TakenByHost(name v1.ResourceName, zones uint64) (bytes int64) {
	if n.knowledge.Facts == nil {
		return 0
	}
	for _, pages := range n.knowledge.Facts.hostPages {
		if pages.resource == name && (zones == AllZones || zones&(1<<pages.zone) != 0) {
			bytes += pages.bytes
		}
	}
	return bytes
}

// Mappable is what a pod can really use of an amount that the kubelet takes for free in those zones.
func (n *Node) Mappable(name v1.ResourceName, zones uint64, free int64) int64 {
	return max(0, free-n.TakenByHost(name, zones))
}

// LacksPages tells whether the host has taken so many hugepages that the node as a whole has too few left for the pod.
func (n *Node) LacksPages(p *Pod) bool {
	for _, name := range p.pageSizes {
		if n.TakenByHost(name, AllZones) > 0 && n.Usable(name) < p.requests[name] {
			return true
		}
	}
	return false
}

// MapsPages tells whether the pod asks for hugepages.
func (p *Pod) MapsPages() bool { return len(p.pageSizes) > 0 }

func pageSizesOf(p *Pod) (sizes []v1.ResourceName) {
	for name, amount := range p.requests {
		if amount > 0 && v1helper.IsHugePageResourceName(name) {
			sizes = append(sizes, name)
		}
	}
	return sizes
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
