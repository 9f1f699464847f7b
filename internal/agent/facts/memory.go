package facts

import (
	"cmp"
	"slices"

	v1 "k8s.io/api/core/v1"

	"headroom.internal/headroom/internal/agent/machine"
	"headroom.internal/headroom/pkg/apis/nodefacts/v1alpha1"
)

// zones completes the layout with each zone's memory.
func (o *observation) zones() []v1alpha1.Zone {
	taken := o.takenByHost()
	zones := slices.Clone(o.layout.Zones)
	for i, zone := range zones {
		memory := slices.Clone(o.state.Memory.Zones[zone.ID])
		if o.settings.MemoryManagerPolicy != staticMemory {
			memory = o.unmanagedMemory(zone)
		}
		for _, pool := range taken {
			at := slices.IndexFunc(memory, func(m v1alpha1.ZoneMemory) bool { return m.Resource == pool.Resource })
			if pool.Zone == zone.ID && at >= 0 {
				memory[at].TakenByHost = pool.Used
			}
		}
		zones[i].Memory = memory
	}
	return zones
}

// unmanagedMemory is what a static memory manager with no reservation would make of a zone.
func (o *observation) unmanagedMemory(zone v1alpha1.Zone) []v1alpha1.ZoneMemory {
	var memory []v1alpha1.ZoneMemory
	var inHugePages int64
	for _, pool := range o.hugePages {
		if pool.Zone == zone.ID {
			memory = append(memory, v1alpha1.ZoneMemory{Resource: pool.Resource, Total: pool.Total, Allocatable: pool.Total})
			inHugePages += pool.Total
		}
	}
	for _, ordinary := range zone.Memory {
		ordinary.Allocatable = max(ordinary.Total-inHugePages, 0)
		memory = append(memory, ordinary)
	}
	slices.SortFunc(memory, func(a, b v1alpha1.ZoneMemory) int { return cmp.Compare(a.Resource, b.Resource) })
	return memory
}

// takenByHost returns the pools with Used reduced by all that pods may be using. Sysfs does not say who uses a page,
// so pods get the benefit of the doubt, and those with the least choice of zones are counted first.
func (o *observation) takenByHost() []machine.HugePagePool {
	pools := slices.DeleteFunc(slices.Clone(o.hugePages), func(pool machine.HugePagePool) bool { return pool.Used == 0 })
	if len(pools) == 0 || o.uidsOnly { // without their requests, any page may be a pod's
		return nil
	}
	var everywhere []int32
	for _, zone := range o.layout.Zones {
		everywhere = append(everywhere, zone.ID)
	}
	var claims []v1alpha1.MemoryBlock
	for _, pod := range o.pods {
		pinned := map[v1.ResourceName]int64{}
		for _, block := range o.state.Memory.Pods[pod.UID] {
			claims = append(claims, block)
			pinned[block.Resource] += block.Bytes
		}
		for name, request := range pod.Requests {
			claims = append(claims, v1alpha1.MemoryBlock{Resource: name, Zones: everywhere, Bytes: max(request.Value()-pinned[name], 0)})
		}
	}
	slices.SortStableFunc(claims, func(a, b v1alpha1.MemoryBlock) int { return cmp.Compare(len(a.Zones), len(b.Zones)) })
	for _, claim := range claims {
		for i, pool := range pools {
			if pool.Resource == claim.Resource && slices.Contains(claim.Zones, pool.Zone) {
				explained := min(pool.Used, claim.Bytes)
				pools[i].Used -= explained
				claim.Bytes -= explained
			}
		}
	}
	return pools
}
