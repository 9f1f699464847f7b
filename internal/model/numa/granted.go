package numa

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"headroom.internal/headroom/pkg/apis/nodefacts/v1alpha1"
)

// Granted is the pinning of a pod that is on the node, as the facts show it under the UID that its kubelet uses.
func (n *Node) Granted(pod *v1.Pod, uid types.UID) Pinning {
	p := n.pinning(pod)
	at, found := n.resident(uid)
	seen := n.asSeen(NewResident(pod))
	switch {
	case p.Doubt != "":
		return p
	case !found && seen != nil && n.awaited(seen, pod.Status.StartTime != nil, mayHaveBeenResized(pod)):
		p.Doubt = DoubtUnreported
		return p
	case n.reduction == asOneZone:
		return p
	}
	r := &resident{}
	if found {
		r = &n.residents[at]
	}
	if held := len(r.cpus); held > 0 && seen != nil && held < seen.Total.CPUs {
		p.Doubt = DoubtOwner // A container was resized to whole CPUs, and did not get them.
		return p
	}
	asked := slices.Clone(p.Grants)
	for i := range p.Grants {
		g := &p.Grants[i]
		// Only the memory manager's blocks name their containers. The facts give the CPUs and devices of the whole pod.
		own := r.holding
		own.blocks = r.blocksOf(g.Name)
		if home := n.zonesOf(&holding{blocks: own.blocks}); n.policy == singleZone && home.Width() == 1 {
			own = n.within(own, home)
		} else if n.zonesOf(&own).Width() > 1 {
			g.Inexact = slices.ContainsFunc(asked, func(other Grant) bool { return other.Name != g.Name && n.rivals(g, &other) })
		}
		if g.QoS != v1.PodQOSGuaranteed && !n.podScope {
			own.blocks = nil
		}
		n.locate(g, &own)
	}
	n.conclude(&p, pod)
	return p
}

// rivals tells whether two containers both have exclusive CPUs, or devices of one kind.
func (m *machine) rivals(g, other *Grant) bool {
	return g.CPUs > 0 && other.CPUs > 0 || slices.ContainsFunc(g.Lots, func(lot Lot) bool {
		return m.pool(lot.Resource) != nil && slices.Contains(other.Lots, lot)
	})
}

// within leaves out the CPUs and devices that lie in other zones.
func (m *machine) within(h holding, zones mask) holding {
	for z := range (m.all &^ zones).Zones() {
		h.cpuCount[z] = 0
	}
	h.devices = slices.DeleteFunc(slices.Clone(h.devices), func(d heldDevices) bool {
		own := m.groups[d.group].zones
		return own != 0 && own&zones == 0
	})
	return h
}

func ownersOf(blocks []block, reported []v1alpha1.MemoryBlock) (owners []string) {
	if slices.ContainsFunc(blocks, func(b block) bool { return b.zones != blocks[0].zones }) {
		for _, b := range reported {
			owners = append(owners, b.Container)
		}
	}
	return owners
}

// blocksOf returns blocks that lie where the container's memory does.
func (r *resident) blocksOf(container string) (blocks []block) {
	for i, b := range r.blocks {
		if r.owners == nil || r.owners[i] == container {
			blocks = append(blocks, b)
		}
	}
	return blocks
}
