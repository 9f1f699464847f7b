package numa

import (
	v1 "k8s.io/api/core/v1"

	"headroom.internal/headroom/internal/model/refusal"
)

// memoryNeed is a container's memory and hugepages, which must all lie in the same zones.
type memoryNeed struct {
	n     int
	kinds [maxMemoryKinds]uint8
	bytes [maxMemoryKinds]int64
}

// spareMemory is what init containers pinned and later containers can reuse, under just these zones.
type spareMemory struct {
	zones mask
	bytes [maxMemoryKinds]int64
}

// setNeed returns the amount that the memory manager cannot handle, if there is one.
func (a *attempt) setNeed(c *Container) *Amount {
	a.need.n = 0
	for i := range c.Memory {
		if a.waives(c.Memory[i].Resource) {
			continue
		}
		k := a.kind(c.Memory[i].Resource)
		if k < 0 || c.Memory[i].Fractional {
			return &c.Memory[i]
		}
		a.need.kinds[a.need.n], a.need.bytes[a.need.n] = uint8(k), c.Memory[i].Value
		a.need.n++
	}
	return nil
}

// askMemory restates the hints of memorymanager/policy_static.go. If no zones will do, the manager states no
// preference at all, and fails later.
func (a *attempt) askMemory(c *Container) {
	if len(c.Memory) > 0 && a.staticMemory && a.setNeed(c) == nil && a.need.n > 0 && a.firstMemoryOffer(0) != 0 {
		a.asks = append(a.asks, ask{of: ofMemory, name: v1.ResourceMemory, over: a.all, width: a.memoryWidth()})
	}
}

// memoryWidth is the fewest zones whose allocatable memory could hold the need.
func (a *attempt) memoryWidth() int {
next:
	for _, zones := range a.masks() {
		a.steps += stepsPerMask
		for i, k := range a.need.kinds[:a.need.n] {
			if a.machine.memory[k].allocatable.In(zones) < a.need.bytes[i] {
				continue next
			}
		}
		return zones.Width()
	}
	return len(a.ids)
}

func (a *attempt) firstMemoryOffer(covering mask) mask {
	for _, zones := range a.masks() {
		if zones.Covers(covering) && a.offersMemory(zones) {
			return zones
		}
	}
	return 0
}

func (a *attempt) offersMemory(zones mask) bool {
	a.steps += stepsPerMask + a.need.n
	return a.keepsGroups(zones) && a.lacks(zones, a.spare(zones)) < 0
}

// keepsGroups tells that each of the zones is unused, or is used as just this group.
func (s *state) keepsGroups(zones mask) bool {
	for z := range zones.Zones() {
		if s.group[z] != 0 && s.group[z] != zones {
			return false
		}
	}
	return true
}

// lacks returns the first part of the need that the zones cannot meet, or -1.
func (a *attempt) lacks(zones mask, spare *spareMemory) int {
	for i := range a.need.n {
		if a.freeMemory(i, zones, spare) < a.need.bytes[i] {
			return i
		}
	}
	return -1
}

func (a *attempt) freeMemory(i int, zones mask, spare *spareMemory) int64 {
	k := a.need.kinds[i]
	free := a.state.memory[k].In(zones)
	if spare != nil {
		free += spare.bytes[k]
	}
	return free
}

func (a *attempt) spare(zones mask) *spareMemory {
	for i := range a.spares {
		if a.spares[i].zones == zones {
			return &a.spares[i]
		}
	}
	return nil
}

func (a *attempt) takeMemory(c *Container, at int, h hint) bool {
	if !a.staticMemory || len(c.Memory) == 0 {
		return true
	}
	if bad := a.setNeed(c); bad != nil && bad.Fractional {
		return a.refuse(refusal.FractionalMemory, bad.Resource, bad.Value, 0, 0)
	} else if bad != nil {
		// The kubelet has no table for this size, and crashes on the pod.
		return a.refuse(refusal.PageSize, bad.Resource, bad.Value, 0, 0)
	}
	if a.need.n == 0 {
		return true
	}
	zones := h.zones
	// This first look ignores what is reusable. A hint may then be widened, but not made worse.
	if zones == 0 || a.lacks(zones, nil) >= 0 {
		if zones = a.firstMemoryOffer(zones); zones == 0 || h.preferred && zones.Width() != a.memoryWidth() {
			return a.explainMemory(h)
		}
	}
	// One zone is not checked against the groups, so another resource's hint can land memory inside one.
	if zones.Width() > 1 && !a.keepsGroups(zones) {
		return a.explainMemory(h)
	}
	a.pin(c.Role, at, zones)
	return true
}

func (a *attempt) pin(role Role, at int, zones mask) {
	spare := a.spare(zones)
	if spare == nil && role == Init {
		a.spares = append(a.spares, spareMemory{zones: zones})
		spare = &a.spares[len(a.spares)-1]
	}
	for i, k := range a.need.kinds[:a.need.n] {
		bytes, reused := a.need.bytes[i], int64(0)
		if spare != nil {
			reused = min(bytes, spare.bytes[k])
			spare.bytes[k] -= reused
			if role == Init {
				spare.bytes[k] += bytes
			}
		}
		a.state.memory[k].Drain(zones, bytes-reused)
		a.tie(zones)
		if a.depth != verdictOnly {
			a.record(block{bytes: bytes, container: int32(at), zones: zones, kind: k}, reused)
		}
	}
}

// record notes a new block, and moves the bytes that it reuses out of the init containers' blocks.
func (a *attempt) record(b block, reused int64) {
	for i := 0; reused > 0 && i < len(a.pinned); i++ {
		if old := &a.pinned[i]; old.kind == b.kind && old.zones == b.zones && a.isInit(old) {
			moved := min(reused, old.bytes)
			old.bytes -= moved
			reused -= moved
		}
	}
	a.pinned = append(a.pinned, b)
}

func (a *attempt) isInit(b *block) bool {
	return b.container >= 0 && a.pod.Containers[b.container].Role == Init
}

func (s *state) tie(zones mask) {
	for z := range zones.Zones() {
		s.blocks[z]++
		s.group[z] = zones
	}
}

// unpin frees blocks as the kubelet does: from the lowest zone that has anything pinned, whoever pinned it.
// The kubelet takes the blocks in no fixed order, and can lose count if it frees a group's before one inside it.
func (m *machine) unpin(s *state, blocks []block) {
	for _, wide := range [...]bool{false, true} {
		for _, b := range blocks {
			if b.zones.Width() > 1 != wide {
				continue
			}
			for z := range b.zones.Zones() {
				freed := min(b.bytes, m.memory[b.kind].allocatable[z]-s.memory[b.kind][z])
				s.memory[b.kind][z] += freed
				b.bytes -= freed
				if s.blocks[z]--; s.blocks[z] == 0 {
					s.group[z] = 0
				}
			}
		}
	}
}
