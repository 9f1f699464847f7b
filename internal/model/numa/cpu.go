package numa

import (
	v1 "k8s.io/api/core/v1"

	"headroom.internal/headroom/internal/model/refusal"
)

// askCPUs restates the hints of cpumanager/policy_static.go.
func (a *attempt) askCPUs(c *Container) {
	if a.cpu == nil || c.CPUs == 0 || a.waives(v1.ResourceCPU) {
		return
	}
	k := ask{of: ofCPUs, name: v1.ResourceCPU, need: int64(c.CPUs), over: a.cpu.withCPUs}
	k.width = a.cpuWidth(k.need)
	a.steps += 1 << min(2*k.width, len(a.ids)) // about as many sets of zones as that tried
	if zonesPerSocket := k.over.Width() / len(a.cpu.sockets); a.alignBySocket && zonesPerSocket > 0 {
		k.sockets = (k.width + zonesPerSocket - 1) / zonesPerSocket
	}
	a.asks = append(a.asks, k)
}

// cpuWidth is the fewest zones that could hold the CPUs, counting those that are reserved or busy.
func (m *machine) cpuWidth(need int64) int {
	for _, zones := range m.masks() {
		if m.cpu.total.In(zones) >= need {
			return zones.Width()
		}
	}
	return m.cpu.withCPUs.Width()
}

// countsSuffice tells that neither the pod's fate nor that of a later one depends on which CPUs of a zone it takes.
func (m *machine) countsSuffice(p *Pod) bool {
	switch l := m.cpu; {
	case l != nil && m.policy == bestEffort && m.laxerThan(p):
		return false // the pod's zones matter, and so does where each pod before it takes its CPUs
	case l == nil || p.cpuTakers == 0 && p.budget == nil:
		return true
	case !l.regular || p.reusesCPUs || m.fullCores && l.hasSiblings:
		return false
	case l.withCPUs.Width() == 1 || m.policy == singleZone:
		return true
	case m.policy == restricted:
		return !m.alignBySocket && p.budget == nil && m.cpuWidth(int64(p.Total.CPUs)) == 1
	default: // only the node's total matters, unless CPUs steer memory
		return (m.policy == policyNone || !m.staticMemory) && !m.acrossZones && !m.alignByCache
	}
}

// wholeCoreCPUs counts the free CPUs outside the cores that hold a reserved one.
func (m *machine) wholeCoreCPUs(s *state) int64 {
	return s.cpuCount.In(m.all) - int64(s.cpus.countIn(&m.cpu.siblings))
}

func (a *attempt) takeCPUs(c *Container, zones mask) bool {
	if a.cpu == nil || c.CPUs == 0 || a.waives(v1.ResourceCPU) {
		return true
	}
	need := int64(c.CPUs)
	a.cpuTakers--
	if a.fullCores {
		if c.CPUs%a.cpu.threadsPerCore != 0 {
			return a.refuse(refusal.PartialCore, v1.ResourceCPU, need, int64(a.cpu.threadsPerCore), 0)
		}
		if free := a.wholeCoreCPUs(&a.state); free < need {
			return a.refuse(refusal.WholeCores, v1.ResourceCPU, need, free, 0)
		}
	}
	free := a.cpuCount.In(a.all) + a.reusable.cpuCount.In(a.all)
	switch {
	case free < need && a.cpu.regular: // elsewhere the kubelet can make up the count with a CPU that is taken
	case a.coarse || a.pickIsMoot(zones, need):
		a.cpuCount.Drain(a.all, a.cpuCount.Drain(zones, int16(need)))
		if c.Role == Init && zones != 0 {
			a.reusable.cpuCount[zones.First()], a.reusable.cpuZones = int16(need), zones
		}
		return true
	case a.pickCPUs(c, zones):
		return true
	}
	return a.refuse(refusal.ExclusiveCPUs, v1.ResourceCPU, need, free, 0)
}

// pickIsMoot tells that the verdict cannot depend on which CPUs a container gets: no other follows it, or only one,
// which needs no more than counts, and the counts are plain.
func (a *attempt) pickIsMoot(zones mask, need int64) bool {
	if a.depth != verdictOnly || !a.cpu.regular || a.acrossZones {
		return false
	}
	return a.cpuTakers == 0 || a.cpuTakers == 1 && zones.Width() == 1 && a.cpuCount.In(zones) >= need &&
		a.reusable.cpuZones == 0 && !a.alignBySocket && !(a.fullCores && a.cpu.hasSiblings)
}

// pickCPUs draws on free and reusable CPUs alike: those of the zones first, and the rest from anywhere.
func (a *attempt) pickCPUs(c *Container, zones mask) bool {
	free := a.cpus
	free.addAll(&a.reusable.cpus)
	var taken cpuSet
	if zones != 0 {
		aligned := a.alignedCPUs(zones)
		aligned.keep(&free)
		if !a.pick(&taken, &aligned, min(c.CPUs, aligned.count())) {
			return false
		}
		free.removeAll(&taken)
	}
	if !a.pick(&taken, &free, c.CPUs-taken.count()) {
		return false
	}
	a.cpus.removeAll(&taken)
	a.cpuCount = a.cpu.countByZone(&a.cpus)
	if c.Role == Init {
		a.reusable.cpus.addAll(&taken)
	} else {
		a.reusable.cpus.removeAll(&taken)
	}
	a.reusable.cpuCount, a.reusable.cpuZones = a.cpu.countByZone(&a.reusable.cpus), 0
	for z, n := range a.reusable.cpuCount {
		if n > 0 {
			a.reusable.cpuZones |= 1 << z
		}
	}
	return true
}

func (m *machine) alignedCPUs(zones mask) (cpus cpuSet) {
	for z := range zones.Zones() {
		cpus.addAll(&m.cpu.zones[z].cpus)
	}
	for i, own := range m.cpu.socketZones {
		if m.alignBySocket && own&zones != 0 {
			cpus.addAll(&m.cpu.sockets[i].cpus)
		}
	}
	return cpus
}

func (a *attempt) pick(into, from *cpuSet, n int) (ok bool) {
	if n <= 0 {
		return true
	}
	a.steps += 96 + len(a.cpu.threads)
	p := picker{machine: a.machine, free: *from, needed: n}
	if a.acrossZones {
		var endless bool
		if ok, endless = p.distribute(&a.steps); endless {
			a.endless = true
		}
	} else {
		ok = p.pack(a.alignByCache)
	}
	into.addAll(&p.taken)
	return ok
}
