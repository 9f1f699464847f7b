package numa

import (
	"iter"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/utils/cpuset"

	"headroom.internal/headroom/internal/model/refusal"
	"headroom.internal/headroom/pkg/apis/nodefacts/v1alpha1"
)

// Zones tells what each zone has left of the resources that the kubelet pins, with the pods in flight placed in one
// of their possible orders. A device that lies in several zones counts in each.
func (v *View) Zones() []ZoneUsage {
	n, s := v.node, *v.settled
	a := newAttempt(&n.machine)
	defer a.done()
	a.depth, a.coarse, a.aligns = followed, false, n.policy != policyNone
	for _, f := range v.inFlight {
		for range f.count {
			if a.choices = a.choices[:0]; a.run(&s, f.pod) {
				s = a.state
			}
		}
	}
	var zones []ZoneUsage
	for z, id := range n.ids {
		var resources []ResourceUsage
		if n.cpu != nil {
			resources = append(resources, ResourceUsage{v1.ResourceCPU, 1000 * int64(n.cpu.allocatable[z]), 1000 * int64(s.cpuCount[z])})
		}
		for k, kind := range n.memory {
			if kind.allocatable.In(n.all) > 0 {
				resources = append(resources, ResourceUsage{kind.name, kind.allocatable[z], s.memory[k][z]})
			}
		}
		for _, p := range n.pools {
			usage := ResourceUsage{Name: p.name}
			for g := p.first; g < p.end; g++ {
				if n.groups[g].zones&(1<<z) != 0 {
					usage.Allocatable += int64(n.groups[g].healthy)
					usage.Free += int64(s.devices[g])
				}
			}
			if p.placed {
				resources = append(resources, usage)
			}
		}
		zones = append(zones, ZoneUsage{int(id), resources})
	}
	return zones
}

// Placement is one way in which the kubelet may deal with a pod.
type Placement struct {
	// Refusal has no Cause if the pod is admitted.
	Refusal refusal.Refusal
	// Holding is what the node's facts would then say of the pod, but for its UID.
	Holding v1alpha1.PodHolding
}

// Placements yields every way in which the kubelet may deal with the pod if it comes before those in flight. There
// can be very many, and there are none on a node that has a Doubt.
func (v *View) Placements(p *Pod) iter.Seq[Placement] {
	return func(yield func(Placement) bool) {
		if v.node.doubt != "" {
			return
		}
		p := v.node.asSeen(p)
		if p == nil {
			yield(Placement{})
			return
		}
		a := newAttempt(&v.node.machine)
		defer a.done()
		a.depth, a.coarse, a.aligns = everyDetail, false, a.policy != policyNone
		for more := true; more; more = a.nextWay() {
			var placement Placement
			if a.run(v.settled, p) {
				placement.Holding = a.holdingSince(v.settled)
			} else {
				placement.Refusal = a.refusal
			}
			if !yield(placement) {
				return
			}
		}
	}
}

func (a *attempt) holdingSince(before *state) (h v1alpha1.PodHolding) {
	taken := before.cpus
	taken.removeAll(&a.cpus)
	var cpus []int
	for cpu := range taken.cpus() {
		cpus = append(cpus, int(cpu))
	}
	h.CPUs = cpuset.New(cpus...).String()
	for _, b := range a.pinned {
		pinned := v1alpha1.MemoryBlock{Resource: a.machine.memory[b.kind].name, Bytes: b.bytes}
		if b.container >= 0 {
			pinned.Container = a.pod.Containers[b.container].Name
		}
		for z := range b.zones.Zones() {
			pinned.Zones = append(pinned.Zones, a.ids[z])
		}
		h.Memory = append(h.Memory, pinned)
	}
	for _, p := range a.pools {
		for g := p.first; g < p.end; g++ {
			if n := before.devices[g] - a.devices[g]; n > 0 {
				h.Devices = append(h.Devices, v1alpha1.HeldDevices{Resource: p.name, Zones: slices.Clone(a.groups[g].ids), Healthy: n})
			}
		}
	}
	return h
}
