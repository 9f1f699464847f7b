package numa

import (
	"iter"
	"math"
	"slices"

	"k8s.io/utils/cpuset"

	"headroom.internal/headroom/internal/model/refusal"
	"headroom.internal/headroom/pkg/apis/nodefacts/v1alpha1"
)

// Way is one way in which the kubelet may deal with a pod.
type Way struct {
	// Refusal has no Cause if the pod is admitted.
	Refusal refusal.Refusal
	// Holding is what the node's facts would then say of the pod, but for its UID.
	Holding v1alpha1.PodHolding
}

// Ways yields every way in which the kubelet may deal with the pod if it comes before those in flight. It serves
// the tests that hold the model to a kubelet, and has no bound. There can be very many, and
// there are none on a node that has a Doubt.
func (v *View) Ways(p *Pod) iter.Seq[Way] {
	return func(yield func(Way) bool) {
		if v.node.doubt != "" {
			return
		}
		p := v.node.asSeen(p)
		if p == nil {
			yield(Way{})
			return
		}
		a := newAttempt(&v.node.machine)
		defer a.done()
		a.allow(math.MaxInt)
		a.depth, a.coarse, a.aligns = everyDetail, false, a.policy != policyNone
		for more := true; more; more = a.nextWay() {
			var way Way
			if a.run(v.settled, p) {
				way.Holding = a.holdingSince(v.settled)
			} else {
				way.Refusal = a.refusal
			}
			if !yield(way) {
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
