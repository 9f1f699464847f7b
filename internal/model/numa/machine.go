package numa

import (
	"slices"

	v1 "k8s.io/api/core/v1"

	"headroom.internal/headroom/internal/model/zoneset"
)

// machine is the part of a node that pods do not change.
type machine struct {
	settings
	reduction reduction
	ids       []int32 // of the zones
	all       mask
	distances [maxZones][maxZones]int32

	cpu    *cpuLayout   // nil unless the CPU policy is static
	memory []memoryKind // empty unless the memory policy is static
	pools  []pool
	groups []deviceGroup
}

type memoryKind struct {
	name        v1.ResourceName
	allocatable zoneset.Amounts[int64]
}

// pool is the devices of one resource: the groups from first up to end.
type pool struct {
	name       v1.ResourceName
	first, end int
	// placed tells that some device reports a zone. Without one, the resource has no preference.
	placed   bool
	zones    mask
	healthy  int64
	unplaced int64
}

// deviceGroup is devices that the kubelet cannot tell apart.
type deviceGroup struct {
	ids            []int32 // the zones that they report, which need not exist
	zones          mask
	healthy, total int32
}

// state is what the managers have left. It is comparable, and has no padding so that it hashes fast.
type state struct {
	cpus     cpuSet // free and not reserved
	memory   [maxMemoryKinds]zoneset.Amounts[int64]
	devices  [maxDeviceGroups]int32 // free and healthy
	cpuCount zoneset.Amounts[int16]
	// blocks counts the memory blocks that lie in each zone, and group is the zones of the latest, or 0 with none.
	blocks [maxZones]uint16
	group  [maxZones]mask
}

// holding is what one pod, or one of its init containers, gives back when it ends.
type holding struct {
	cpus     []uint16
	cpuCount zoneset.Amounts[int16]
	blocks   []block
	devices  []heldDevices
}

// block is memory of one kind that is pinned for one container.
type block struct {
	bytes     int64
	container int32 // set only during an attempt
	zones     mask
	kind      uint8
}

type heldDevices struct{ group, count int32 }

func (h *holding) equal(o *holding) bool {
	return h.cpuCount == o.cpuCount && slices.Equal(h.cpus, o.cpus) && slices.Equal(h.blocks, o.blocks) && slices.Equal(h.devices, o.devices)
}

func (m *machine) release(s *state, h *holding) {
	for _, cpu := range h.cpus {
		s.cpus.add(cpu)
	}
	for z, n := range h.cpuCount {
		s.cpuCount[z] += n
	}
	for _, d := range h.devices {
		s.devices[d.group] += d.count
	}
	m.unpin(s, h.blocks)
}

func (m *machine) masks() []mask { return zoneset.All(len(m.ids)) }

func (m *machine) pool(name v1.ResourceName) *pool {
	for i := range m.pools {
		if m.pools[i].name == name {
			return &m.pools[i]
		}
	}
	return nil
}

// kind returns -1 for memory that the machine does not have.
func (m *machine) kind(name v1.ResourceName) int {
	for i := range m.memory {
		if m.memory[i].name == name {
			return i
		}
	}
	return -1
}

// asSeen returns the pod as this kubelet's managers see it, or nil if they would all pass it by.
func (m *machine) asSeen(p *Pod) *Pod {
	if p == nil {
		return nil
	}
	if m.podLevelManagers && p.podLevel != nil {
		p = p.podLevel
	}
	if m.pins(p) || p.TooComplex() && len(m.pools) > 0 {
		return p
	}
	for _, d := range p.Total.Devices {
		if m.pool(d.Resource) != nil {
			return p
		}
	}
	return nil
}

// pins tells whether the pod gets exclusive CPUs or pinned memory here.
func (m *machine) pins(p *Pod) bool {
	if m.podScope && p.budget != nil {
		return m.staticCPUs && p.budget.CPUs > 0 || m.staticMemory && len(p.budget.Memory) > 0
	}
	return m.staticCPUs && p.cpuTakers > 0 || m.staticMemory && p.pinsMemory
}

// awaited tells whether a pod that is on the node is sure to appear in its facts. If not, counting it as in flight
// would keep its room for ever. A pod that has started may already have given back its init containers' memory, and
// one that was resized may ask for CPUs, or for a share of pod-level memory, that it was never given.
func (m *machine) awaited(p *Pod, started, resized bool) bool {
	pinsCPUs, pinsMemory := m.staticCPUs && !resized, m.staticMemory && !(resized && p.budget != nil)
	whole := m.podScope && p.budget != nil
	if whole && (pinsCPUs && p.budget.CPUs > 0 || pinsMemory && len(p.budget.Memory) > 0) {
		return true
	}
	return slices.ContainsFunc(p.Containers, func(c Container) bool {
		pins := pinsCPUs && c.CPUs > 0 || pinsMemory && len(c.Memory) > 0 && (c.Role != Init || !started)
		return pins && !whole ||
			slices.ContainsFunc(c.Devices, func(d Amount) bool { return d.Value > 0 && !d.DRA && m.pool(d.Resource) != nil })
	})
}

// alike tells whether two pods differ only in what this kubelet ignores.
func (m *machine) alike(p, q *Pod) bool {
	return p.shape == q.shape || p.budget == nil && q.budget == nil && p.requested == q.requested &&
		slices.EqualFunc(p.Containers, q.Containers, func(a, b Container) bool {
			return a.Role == b.Role && slices.Equal(a.Devices, b.Devices) &&
				(!m.staticCPUs || a.CPUs == b.CPUs) && (!m.staticMemory || slices.Equal(a.Memory, b.Memory))
		})
}
