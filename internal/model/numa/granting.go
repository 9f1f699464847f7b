package numa

import (
	"slices"

	v1 "k8s.io/api/core/v1"

	"headroom.internal/headroom/internal/model/zoneset"
)

// Pinning follows a pod that the node admits through the same run as Place, and notes what each container gets.
func (v *View) Pinning(pod *v1.Pod) Pinning {
	n := v.node
	p, seen := n.pinning(pod), n.asSeen(NewPod(pod))
	switch {
	case p.Doubt != "":
	case seen == nil || n.reduction == asOneZone:
	case seen.TooComplex() || v.complexInFlight:
		p.Doubt = DoubtComplexity
	default:
		a := newAttempt(&n.machine)
		defer a.done()
		p.Grants, p.Doubt = a.grantInEveryWay(v, seen, p.Grants)
	}
	if p.Doubt == "" {
		n.conclude(&p, pod)
	}
	return p
}

// grantInEveryWay returns the grants of the kubelet's first way, if all its ways agree on which containers are aligned.
func (a *attempt) grantInEveryWay(v *View, p *Pod, asked []Grant) (first []Grant, doubt string) {
	if v.hasFlights() && a.policy == bestEffort {
		return asked, DoubtUnreported // Whether the pod is split depends on the order of arrival.
	}
	from, _ := a.afterFlights(v)
	a.allow(maxOrderSteps)
	a.choices = a.choices[:0]
	alignedAlike := func(g, h Grant) bool {
		return g.split() == h.split() && (!g.Works || slices.EqualFunc(g.Lots, h.Lots, func(a, b Lot) bool { return a.unaligned() == b.unaligned() }))
	}
	for more := true; more; more = a.nextWay() {
		grants := a.grant(&from, p, asked)
		switch {
		case a.inconclusive():
			return asked, DoubtSteps
		case grants == nil && a.chosen == 0:
			return asked, DoubtUnreported
		case grants == nil || first != nil && !slices.EqualFunc(first, grants, alignedAlike):
			return asked, DoubtDevicePick
		case first == nil:
			first = grants
		}
	}
	return first, ""
}

// grant runs the kubelet's admission once. It returns nil if the pod is rejected.
func (a *attempt) grant(from *state, p *Pod, asked []Grant) []Grant {
	grants, before := slices.Clone(asked), *from
	a.served = func(i int) {
		after := a.withReusable()
		taken := a.taken(&before, &after)
		if p.Containers[i].Role == Init {
			// What an init container takes stays there for the later ones, so it does not show as gone.
			taken = a.taken(&after, &a.state)
		}
		a.note(&grants[i], &taken, int32(i))
		before = after
	}
	if !a.runKubelet(from, p) {
		return nil
	}
	if a.podScope && p.budget != nil {
		taken := a.taken(from, &a.state)
		for i := range grants {
			a.note(&grants[i], &taken, -1)
		}
	}
	return grants
}

// withReusable is the CPUs and devices that the next container could get.
func (a *attempt) withReusable() state {
	s := a.state
	for z, n := range a.reusable.cpuCount {
		s.cpuCount[z] += n
	}
	for g := range a.groups {
		s.devices[g] += a.reusable.devices[g]
	}
	return s
}

// note gives a grant the zones of what was taken, and of the memory that was pinned for the container of that index.
func (a *attempt) note(g *Grant, taken *holding, container int32) {
	taken.blocks = slices.DeleteFunc(slices.Clone(a.pinned), func(b block) bool { return b.container != container })
	if a.policy == policyNone {
		taken.devices = nil // The kubelet may pick any of them.
	}
	a.locate(g, taken)
}

// locate gives a grant the zones in which the holding has its resources.
func (m *machine) locate(g *Grant, h *holding) {
	cpus := m.zonesOf(&holding{cpuCount: h.cpuCount})
	if g.CPUs == 0 || cpus == 0 {
		g.CPUs, g.Pooled, cpus = 0, false, 0
	}
	g.CPUZones, g.Lots = zoneset.IDs(cpus, m.ids), slices.Clone(g.Lots)
	for i, lot := range g.Lots {
		var zones mask
		for _, b := range h.blocks {
			if m.memory[b.kind].name == lot.Resource {
				zones |= b.zones
			}
		}
		p := m.pool(lot.Resource)
		for _, d := range h.devices {
			if p == nil || int(d.group) < p.first || int(d.group) >= p.end {
				continue
			}
			g.Lots[i].Zoneless = g.Lots[i].Zoneless || m.groups[d.group].zones == 0
			// A device that lies in several zones is near to CPUs in any of them.
			if own := m.groups[d.group].zones; own&cpus != 0 {
				zones |= own & cpus
			} else {
				zones |= own
			}
		}
		g.Lots[i].Zones = zoneset.IDs(zones, m.ids)
	}
}
