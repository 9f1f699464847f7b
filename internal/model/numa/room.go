package numa

import (
	"slices"

	v1 "k8s.io/api/core/v1"
)

// hasRoomForAll is a quick proof that every order is safe for a pod that the node would admit alone: one zone could
// hold it and all the pods in flight at once, even if nothing had departed, or each could have a zone to itself.
// Whatever comes first, some zone then suits each container, so each gets a preferred hint of one zone.
func (v *View) hasRoomForAll(p *Pod) bool {
	n := v.node
	if n.cpu != nil && !n.cpu.regular || v.complexInFlight || v.stepsToRead > maxPodSteps {
		return false
	}
	var load load
	load.add(&n.machine, p, 1)
	for _, f := range v.inFlight {
		load.add(&n.machine, f.pod, int64(f.count))
	}
	if load.tied || n.fullCores && n.wholeCoreCPUs(&n.now) < load.cpus {
		return false
	}
	for z := range n.ids {
		if load.fits(&n.machine, &n.now, z) {
			return true
		}
	}
	return v.hasZoneForEach(p)
}

// hasZoneForEach tells whether there are as many zones that any of the pods would fit as there are containers. If a
// container takes from one zone only, one of them is still untouched when the last container comes.
func (v *View) hasZoneForEach(p *Pod) bool {
	n := v.node
	shared := func(g deviceGroup) bool { return g.zones.Width() != 1 }
	if n.policy != singleZone || slices.ContainsFunc(n.groups, shared) {
		return false
	}
	roomy, containers := n.all, 0
	need := func(pod *Pod, count int) {
		var load load
		load.add(&n.machine, pod, 1)
		for z := range roomy.Zones() {
			if !load.fits(&n.machine, &n.now, z) {
				roomy &^= 1 << z
			}
		}
		containers += count * len(pod.Containers)
	}
	need(p, 1)
	for _, f := range v.inFlight {
		need(f.pod, f.count)
	}
	return roomy.Width() >= containers
}

// load is the sum of the requests of some containers.
type load struct {
	cpus   int64
	memory [maxMemoryKinds]int64
	// devices is by pool, and pools has a bit for each that a container names, even with a limit of zero.
	devices [maxDeviceGroups]int64
	pools   uint64
	// tied tells that a container can be held to a zone without room: by what it reuses, or by hints for less
	// than it takes.
	tied bool
}

func (l *load) add(m *machine, p *Pod, times int64) {
	l.tied = l.tied || p.budget != nil || m.staticCPUs && p.reusesCPUs
	if p.budget != nil {
		l.addContainer(m, &p.budget.Container, times)
	}
	for i := range p.Containers {
		l.addContainer(m, &p.Containers[i], times)
	}
}

func (l *load) addContainer(m *machine, c *Container, times int64) {
	grow := func(sum *int64, value int64) { *sum = min(*sum+min(value, maxAmount/times+1)*times, maxAmount) }
	if m.staticCPUs {
		grow(&l.cpus, int64(c.CPUs))
	}
	for _, amount := range c.Memory {
		if k := m.kind(amount.Resource); k >= 0 {
			grow(&l.memory[k], amount.Value)
			l.tied = l.tied || c.Role != App && amount.Resource != v1.ResourceMemory
		}
	}
	for _, amount := range c.Devices {
		for i := range m.pools {
			if m.pools[i].name == amount.Resource {
				grow(&l.devices[i], amount.Value)
				l.pools |= 1 << i
				l.tied = l.tied || c.Role == Init
			}
		}
	}
}

func (l *load) fits(m *machine, s *state, z int) bool {
	zone := mask(1 << z)
	if int64(s.cpuCount[z]) < l.cpus || !s.keepsGroups(zone) {
		return false
	}
	for k := range m.memory {
		if s.memory[k][z] < l.memory[k] {
			return false
		}
	}
	for j := range m.pools {
		p, free := &m.pools[j], int64(0)
		if l.pools&(1<<j) == 0 {
			continue
		}
		for g := p.first; g < p.end; g++ {
			if !p.placed || m.groups[g].zones.Covers(zone) {
				free += int64(s.devices[g])
			}
		}
		if free < l.devices[j] || p.placed && !p.zones.Covers(zone) {
			return false
		}
	}
	return true
}
