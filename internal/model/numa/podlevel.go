package numa

import (
	"slices"

	v1 "k8s.io/api/core/v1"

	"headroom.internal/headroom/internal/model/refusal"
)

// budget is a pod's own requests. Under PodLevelResourceManagers and scope "pod" they are allocated as one.
type budget struct {
	Container
	// These tell that exclusive containers leave nothing of the budget to those that must share it.
	noSharedCPUs, noSharedMemory bool
}

// guaranteedAlone tells whether a container would make a Guaranteed pod by itself.
func guaranteedAlone(c *v1.Container) bool {
	for _, name := range []v1.ResourceName{v1.ResourceCPU, v1.ResourceMemory} {
		if request := c.Resources.Requests[name]; request.IsZero() || !request.Equal(c.Resources.Limits[name]) {
			return false
		}
	}
	return true
}

func newBudget(pod *v1.Pod, guaranteed bool) *budget {
	b := &budget{}
	if !guaranteed {
		return b
	}
	b.CPUs = exclusiveCPUs(pod.Spec.Resources.Requests)
	b.Memory = slices.DeleteFunc(pinnedMemory(pod.Spec.Resources.Requests), func(a Amount) bool { return a.Value == 0 })
	if slices.ContainsFunc(b.Memory, fractional) {
		b.Memory = nil
	}
	return b
}

// findStarved sets noSharedCPUs and noSharedMemory.
func (b *budget) findStarved(containers []Container) {
	b.noSharedCPUs = b.CPUs > 0 && starves(containers, int64(b.CPUs), func(c *Container) (int64, bool) { return int64(c.CPUs), c.CPUs > 0 })
	for _, total := range b.Memory {
		b.noSharedMemory = b.noSharedMemory || starves(containers, total.Value, func(c *Container) (int64, bool) {
			if i := slices.IndexFunc(c.Memory, func(a Amount) bool { return a.Resource == total.Resource }); i >= 0 {
				return c.Memory[i].Value, true
			}
			return 0, len(c.Memory) > 0
		})
	}
	if len(b.Memory) > 0 && slices.ContainsFunc(containers, func(c Container) bool { return slices.ContainsFunc(c.Memory, fractional) }) {
		b.noSharedMemory = true // the kubelet reports both faults alike
	}
}

func fractional(a Amount) bool { return a.Fractional }

// starves tells whether a container that must share would find the total used up by exclusive ones.
func starves(containers []Container, total int64, own func(*Container) (amount int64, exclusive bool)) bool {
	var used peak
	var shared bool
	for i := range containers {
		c := &containers[i]
		amount, exclusive := own(c)
		if !exclusive && c.Role == Init && used.lasting >= total {
			return true
		}
		shared = shared || !exclusive && c.Role != Init
		used.add(c.Role, amount)
	}
	return shared && used.lasting >= total
}

func (a *attempt) admitBudget(b *budget) bool {
	noCPUs, noMemory := b.noSharedCPUs && a.staticCPUs && !a.waives(v1.ResourceCPU), b.noSharedMemory && a.staticMemory && !a.waives(v1.ResourceMemory)
	total := b.Container
	a.cpuTakers = 1
	total.Devices = a.pod.Total.Devices
	if noCPUs {
		total.CPUs = 0
	}
	if noMemory {
		total.Memory = nil
	}
	a.ask(&total)
	// No hint suits an ask over no zones, so a strict policy refuses here, as the kubelet does.
	if noCPUs {
		a.asks = append(a.asks, ask{of: ofCPUs, name: v1.ResourceCPU})
	}
	if noMemory {
		a.asks = append(a.asks, ask{of: ofMemory, name: v1.ResourceMemory})
	}
	h, ok := a.merge()
	switch {
	case !ok:
		return false
	case noCPUs:
		return a.refuse(refusal.SharedPool, v1.ResourceCPU, 0, 0, 0)
	case !a.takeCPUs(&total, h.zones):
		return false
	case noMemory:
		return a.refuse(refusal.SharedPool, v1.ResourceMemory, 0, 0, 0)
	case !a.takeMemory(&total, -1, h):
		return false
	}
	// Devices are allocated only as each container starts, when a failure no longer rejects the pod.
	for i := 0; i < len(a.pod.Containers) && a.takeDevices(&a.pod.Containers[i], h.zones, nil); i++ {
	}
	return true
}
