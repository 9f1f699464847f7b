package numa

import (
	"slices"

	v1 "k8s.io/api/core/v1"
)

// ZoneUsage is what one NUMA zone has left.
type ZoneUsage struct {
	ID        int
	Resources []ResourceUsage
}

// ResourceUsage is in millicores for cpu, and in whole units (bytes, devices) otherwise.
type ResourceUsage struct {
	Name              v1.ResourceName
	Allocatable, Free int64
}

// Zones tells what each zone has left of the resources that the kubelet pins, with the pods in flight placed in one
// of their possible orders. A device that lies in several zones counts in each.
func (v *View) Zones() []ZoneUsage {
	if v.node.reduction == asOneZone {
		return nil
	}
	a := newAttempt(&v.node.machine)
	defer a.done()
	s, _ := a.afterFlights(v)
	return v.node.usage(&s)
}

// Overlaps tells whether some device of the resource lies in several zones.
func (v *View) Overlaps(name v1.ResourceName) bool {
	p := v.node.pool(name)
	return p != nil && slices.ContainsFunc(v.node.groups[p.first:p.end], func(g deviceGroup) bool { return g.zones.Width() > 1 })
}

// afterFlights admits the pods in flight as they are listed, for as long as the steps last. It also counts the pods
// that then hold something in each zone.
func (a *attempt) afterFlights(v *View) (state, podCounts) {
	a.allow(maxOrderSteps)
	a.depth, a.coarse, a.aligns = followed, false, a.policy != policyNone
	s, holders := *v.settled, v.holders
	for _, f := range v.inFlight {
		for range f.count {
			before := s
			a.settle(&s, f.pod)
			holders.add(a.changedZones(&before, &s))
		}
	}
	return s, holders
}

// settle admits a pod in the first of the kubelet's possible ways, and lets its init containers finish. It changes
// the state only if the pod is admitted.
func (a *attempt) settle(s *state, p *Pod) bool {
	if a.choices = a.choices[:0]; !a.runKubelet(s, p) {
		return false
	}
	*s = a.state
	for i := range a.pinned {
		if a.isInit(&a.pinned[i]) {
			a.unpin(s, a.pinned[i:i+1])
		}
	}
	return true
}

func (m *machine) changedZones(before, after *state) (zones mask) {
	for z := range m.ids {
		if before.cpuCount[z] != after.cpuCount[z] || before.blocks[z] != after.blocks[z] {
			zones |= 1 << z
		}
	}
	for g := range m.groups {
		if before.devices[g] != after.devices[g] {
			zones |= m.groups[g].zones
		}
	}
	return zones
}

func (m *machine) usage(s *state) []ZoneUsage {
	zones := make([]ZoneUsage, 0, len(m.ids))
	all := make([]ResourceUsage, 0, len(m.ids)*(1+len(m.memory)+len(m.pools)))
	for z, id := range m.ids {
		first := len(all)
		if m.cpu != nil {
			all = append(all, ResourceUsage{v1.ResourceCPU, 1000 * int64(m.cpu.allocatable[z]), 1000 * int64(s.cpuCount[z])})
		}
		for k, kind := range m.memory {
			if kind.allocatable.In(m.all) > 0 {
				all = append(all, ResourceUsage{kind.name, kind.allocatable[z], s.memory[k][z]})
			}
		}
		for _, p := range m.pools {
			usage := ResourceUsage{Name: p.name}
			for g := p.first; g < p.end; g++ {
				if m.groups[g].zones&(1<<z) != 0 {
					usage.Allocatable += int64(m.groups[g].healthy)
					usage.Free += int64(s.devices[g])
				}
			}
			if p.placed {
				all = append(all, usage)
			}
		}
		zones = append(zones, ZoneUsage{int(id), all[first:len(all):len(all)]})
	}
	return zones
}
