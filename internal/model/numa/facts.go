package numa

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"headroom.internal/headroom/pkg/apis/nodefacts/v1alpha1"
)

// Facts with more entries than this in one list are malformed: no node comes near.
const maxEntries = 8192

// doubt is an error that makes a node unknown rather than its facts malformed.
type doubt string

func (d doubt) Error() string { return "cannot be modelled: " + string(d) }

// Node is one reading of a node's facts. It is immutable.
type Node struct {
	machine
	doubt string
	// now is what the facts say is left, and bare what would be with only the static pods.
	now, bare state
	residents []resident // by UID
}

// resident is a pod that the facts show.
type resident struct {
	uid    types.UID
	static bool
	// owners names the container of each block. It is nil if the blocks all lie in the same zones.
	owners []string
	holding
}

// FromFacts reads a node's facts, and keeps no reference to their slices. It fails if they contradict themselves.
func FromFacts(facts *v1alpha1.NodeFactsSpec) (*Node, error) {
	n := &Node{}
	err := n.read(facts)
	if d, ok := errors.AsType[doubt](err); ok {
		// Keep enough to tell which pods the doubt applies to.
		n = &Node{machine: machine{settings: n.settings}, doubt: string(d)}
		for _, p := range facts.Devices {
			n.pools = append(n.pools, pool{name: p.Resource})
		}
	} else if err != nil {
		return nil, fmt.Errorf("malformed node facts: %w", err)
	}
	return n, nil
}

func (n *Node) read(facts *v1alpha1.NodeFactsSpec) (err error) {
	if max(len(facts.Pods), len(facts.StaticPods), len(facts.Devices)) > maxEntries {
		return fmt.Errorf("more than %d pods or device pools", maxEntries)
	}
	var known bool
	if n.settings, known, err = readSettings(&facts.Kubelet); err != nil {
		return err
	}
	if !known {
		return doubt(DoubtOption)
	}
	if facts, err = n.readZones(facts); err != nil {
		return err
	}
	for _, step := range []func(*v1alpha1.NodeFactsSpec) error{n.readCPUs, n.readMemory, n.readDevices, n.readPods, n.readPinned} {
		if err := step(facts); err != nil {
			return err
		}
	}
	n.bare = n.now
	for i := range n.residents {
		if r := &n.residents[i]; !r.static {
			n.release(&n.bare, &r.holding)
		}
	}
	return nil
}

// maskOf also tells whether all the zones exist.
func (m *machine) maskOf(ids []int32) (zones mask, exist bool) {
	exist = true
	for _, id := range ids {
		if z := slices.Index(m.ids, id); z >= 0 {
			zones |= 1 << z
		} else {
			exist = false
		}
	}
	return zones, exist
}

func (n *Node) readMemory(facts *v1alpha1.NodeFactsSpec) error {
	if !n.staticMemory {
		return nil
	}
	for z, zone := range facts.Zones {
		var seen [maxMemoryKinds]bool
		for _, memory := range zone.Memory {
			k := n.kind(memory.Resource)
			if k < 0 {
				if k = len(n.memory); k == maxMemoryKinds {
					return doubt(DoubtSize)
				}
				n.memory = append(n.memory, memoryKind{name: memory.Resource})
			}
			if seen[k] || memory.Allocatable < 0 || memory.Allocatable >= maxAmount/maxZones {
				return fmt.Errorf("zone %d lists %q twice, or with an impossible amount", zone.ID, memory.Resource)
			}
			seen[k] = true
			n.memory[k].allocatable[z], n.now.memory[k][z] = memory.Allocatable, memory.Allocatable
		}
	}
	if n.kind("memory") < 0 {
		return errors.New("the memory policy is static, and no zone has memory")
	}
	return nil
}

func (n *Node) readDevices(facts *v1alpha1.NodeFactsSpec) error {
	if len(facts.Devices) > maxDeviceGroups {
		return doubt(DoubtSize)
	}
	for _, devices := range facts.Devices {
		if n.pool(devices.Resource) != nil || devices.Unplaced < 0 {
			return fmt.Errorf("devices %q are listed twice, or with a negative count", devices.Resource)
		}
		p := pool{name: devices.Resource, first: len(n.groups), end: len(n.groups), unplaced: int64(devices.Unplaced)}
		for _, group := range devices.Groups {
			if min(group.Healthy, group.Unhealthy) < 0 || group.Healthy > math.MaxInt32-group.Unhealthy || n.group(&p, group.Zones) >= 0 {
				return fmt.Errorf("a group of devices %q is listed twice, or with an impossible count", p.name)
			}
			if group.Healthy+group.Unhealthy == 0 {
				continue
			}
			if p.end == maxDeviceGroups {
				return doubt(DoubtSize)
			}
			zones, _ := n.maskOf(group.Zones)
			n.groups = append(n.groups, deviceGroup{sorted(group.Zones), zones, group.Healthy, group.Healthy + group.Unhealthy})
			n.now.devices[p.end] = group.Healthy
			p.end++
			p.placed = p.placed || len(group.Zones) > 0
			p.zones |= zones
			p.healthy += int64(group.Healthy)
		}
		n.pools = append(n.pools, p)
	}
	return nil
}

func sorted(ids []int32) []int32 { return slices.Compact(slices.Sorted(slices.Values(ids))) }

// group returns -1 if the pool has no devices in just those zones.
func (m *machine) group(p *pool, ids []int32) int {
	ids = sorted(ids)
	for g := p.first; g < p.end; g++ {
		if slices.Equal(m.groups[g].ids, ids) {
			return g
		}
	}
	return -1
}

func (n *Node) readPods(facts *v1alpha1.NodeFactsSpec) error {
	n.residents = make([]resident, len(facts.Pods))
	for i := range facts.Pods {
		pod, r := &facts.Pods[i], &n.residents[i]
		r.uid = pod.UID
		err := errors.Join(n.holdCPUs(&r.holding, pod.CPUs), n.holdDevices(&r.holding, pod.Devices))
		if err == nil {
			r.blocks, err = n.readBlocks(pod.Memory)
		}
		if err != nil {
			return fmt.Errorf("pod %q: %w", pod.UID, err)
		}
		r.owners = ownersOf(r.blocks, pod.Memory)
	}
	slices.SortFunc(n.residents, func(a, b resident) int { return cmp.Compare(a.uid, b.uid) })
	for i := 1; i < len(n.residents); i++ {
		if n.residents[i].uid == n.residents[i-1].uid {
			return fmt.Errorf("pod %q is listed twice", n.residents[i].uid)
		}
	}
	for _, pod := range facts.StaticPods {
		if i, ok := n.resident(pod.UID); ok {
			n.residents[i].static = true
		}
	}
	return nil
}

func (n *Node) resident(uid types.UID) (int, bool) {
	return slices.BinarySearchFunc(n.residents, uid, func(r resident, uid types.UID) int { return cmp.Compare(r.uid, uid) })
}

func (n *Node) holdCPUs(h *holding, list string) error {
	if n.cpu == nil {
		return nil
	}
	held, err := parseCPUs(list)
	if err != nil {
		return err
	}
	if held.countIn(&n.now.cpus) != held.count() {
		return errors.New("holds a CPU that is unknown, reserved or held by another pod")
	}
	h.cpus, h.cpuCount = slices.AppendSeq(make([]uint16, 0, held.count()), held.cpus()), n.cpu.countByZone(&held)
	n.now.cpus.removeAll(&held)
	n.now.cpuCount = n.cpu.countByZone(&n.now.cpus)
	return nil
}

func (n *Node) holdDevices(h *holding, devices []v1alpha1.HeldDevices) error {
	for _, held := range devices {
		if held.Healthy == 0 {
			continue // an unhealthy device is of no use to anyone, held or not
		}
		g := -1
		if p := n.pool(held.Resource); p != nil {
			g = n.group(p, held.Zones)
		}
		if g < 0 || held.Healthy < 0 || held.Healthy > n.now.devices[g] {
			return fmt.Errorf("holds devices %q that are unknown or held by another pod", held.Resource)
		}
		n.now.devices[g] -= held.Healthy
		h.devices = append(h.devices, heldDevices{int32(g), held.Healthy})
	}
	return nil
}

func (n *Node) readBlocks(memory []v1alpha1.MemoryBlock) ([]block, error) {
	if !n.staticMemory {
		return nil, nil
	}
	blocks := make([]block, len(memory))
	for i, b := range memory {
		zones, exist := n.maskOf(b.Zones)
		k := n.kind(b.Resource)
		if k < 0 || zones == 0 || !exist || b.Bytes < 0 {
			return nil, fmt.Errorf("holds %q of an unknown kind, in unknown zones or in a negative amount", b.Resource)
		}
		blocks[i] = block{bytes: b.Bytes, zones: zones, kind: uint8(k)}
	}
	return blocks, nil
}

// readPinned works out what the blocks leave in each zone.
func (n *Node) readPinned(facts *v1alpha1.NodeFactsSpec) error {
	var blocks []block
	for i := range n.residents {
		blocks = append(blocks, n.residents[i].blocks...)
	}
	if len(blocks) > maxEntries {
		return fmt.Errorf("more than %d memory blocks", maxEntries)
	}
	// A block of one zone can land inside a group, but no group can form over it: the narrowest came last.
	slices.SortStableFunc(blocks, func(a, b block) int { return cmp.Compare(a.zones.Width(), b.zones.Width()) })
	for _, b := range slices.Backward(blocks) {
		n.now.tie(b.zones)
	}
	if facts.MemoryLedger != nil && n.staticMemory {
		return n.readLedger(facts.MemoryLedger)
	}
	for _, b := range blocks {
		if n.now.memory[b.kind].Drain(b.zones, b.bytes) > 0 {
			return fmt.Errorf("pods hold more %q than their zones have", n.memory[b.kind].name)
		}
	}
	return nil
}

func (n *Node) readLedger(ledger *v1alpha1.MemoryLedger) error {
	if len(ledger.Ended) > maxEntries {
		return fmt.Errorf("the memory ledger has %d ended blocks", len(ledger.Ended))
	}
	ended, err := n.readBlocks(ledger.Ended)
	if err != nil {
		return fmt.Errorf("an ended pod %w", err)
	}
	for _, b := range ended {
		n.now.tie(b.zones)
	}
	for z, zone := range ledger.Zones {
		if n.now.blocks[z] > 0 {
			group, exist := n.maskOf(zone.Group)
			if !exist || !group.Covers(1<<z) {
				return fmt.Errorf("the memory ledger puts zone %d in the group %v", n.ids[z], zone.Group)
			}
			n.now.group[z] = group
		}
		for name, bytes := range zone.Pinned {
			k := n.kind(name)
			if k < 0 || bytes < 0 || bytes > n.now.memory[k][z] {
				return fmt.Errorf("the memory ledger pins more %q than zone %d has", name, n.ids[z])
			}
			n.now.memory[k][z] -= bytes
		}
	}
	n.unpin(&n.now, ended)
	return nil
}
