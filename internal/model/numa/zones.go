package numa

import (
	"errors"
	"fmt"
	"slices"

	"headroom.internal/headroom/internal/model/zoneset"
	"headroom.internal/headroom/pkg/apis/nodefacts/v1alpha1"
)

// reduction is how the model's zones differ from the machine's.
type reduction uint8

const (
	everyZone reduction = iota
	// withoutIdleZones leaves out the zones in which no manager has anything to hand out.
	withoutIdleZones
	// asOneZone pools all CPUs, for a kubelet that aligns nothing and only counts them.
	asOneZone
)

// readZones returns the facts with the model's zones in place of the machine's.
func (n *Node) readZones(facts *v1alpha1.NodeFactsSpec) (*v1alpha1.NodeFactsSpec, error) {
	if err := n.checkZones(facts); err != nil {
		return nil, err
	}
	machine := facts.Zones
	if !fitTheModel(machine) {
		var err error
		if facts, err = n.reduce(facts); err != nil {
			return nil, err
		}
	}
	for z, zone := range facts.Zones {
		n.ids = append(n.ids, zone.ID)
		n.all |= 1 << z
	}
	n.readDistances(machine)
	return facts, nil
}

// readDistances leaves them all zero if the machine's are not whole.
func (n *Node) readDistances(machine []v1alpha1.Zone) {
	if n.reduction == asOneZone || slices.ContainsFunc(machine, func(zone v1alpha1.Zone) bool { return len(zone.Distances) != len(machine) }) {
		return
	}
	for _, from := range machine {
		if row := slices.Index(n.ids, from.ID); row >= 0 {
			for j, to := range machine {
				if column := slices.Index(n.ids, to.ID); column >= 0 {
					n.distances[row][column] = from.Distances[j]
				}
			}
		}
	}
}

func (n *Node) checkZones(facts *v1alpha1.NodeFactsSpec) error {
	zones := facts.Zones
	if len(zones) == 0 && (n.staticCPUs || n.staticMemory || n.policy != policyNone) {
		return errors.New("no zones")
	}
	if ledger := facts.MemoryLedger; n.staticMemory && ledger != nil && len(ledger.Zones) != len(zones) {
		return fmt.Errorf("the memory ledger has %d zones, and the machine %d", len(ledger.Zones), len(zones))
	}
	for z, zone := range zones {
		switch {
		case zone.ID < 0 || z > 0 && zone.ID <= zones[z-1].ID:
			return fmt.Errorf("zone ID %d is negative or out of order", zone.ID)
		case zone.ID > zoneset.MaxID && (n.policy != policyNone || n.staticMemory):
			return doubt(DoubtZones) // the kubelet cannot make its masks
		case n.preferClosest && len(zone.Distances) != len(zones):
			return fmt.Errorf("zone %d has %d distances for %d zones", zone.ID, len(zone.Distances), len(zones))
		case n.preferClosest && int(zone.ID) != z:
			return doubt(DoubtOption) // the kubelet indexes distances by ID, past their end
		}
	}
	return nil
}

func fitTheModel(zones []v1alpha1.Zone) bool {
	return len(zones) == 0 || len(zones) <= maxZones && zones[len(zones)-1].ID <= zoneset.MaxID
}

// reduce describes a large machine by fewer zones, where that changes no verdict. A GB200 has 34, of which two have
// CPUs. Adding an idle zone to a hint makes it wider and no better, so the kubelet prefers no hint that has one.
func (n *Node) reduce(facts *v1alpha1.NodeFactsSpec) (*v1alpha1.NodeFactsSpec, error) {
	// Under best-effort the kubelet also takes hints that it does not prefer, and can pin memory to idle zones.
	if n.policy == bestEffort && n.staticMemory {
		return nil, doubt(DoubtZones)
	}
	reduced, active := *facts, n.activeZones(facts)
	reduced.Zones, n.reduction = pick(facts.Zones, active), withoutIdleZones
	if n.staticMemory && pinsElsewhere(facts, reduced.Zones) {
		return nil, doubt(DoubtZones)
	}
	if ledger := facts.MemoryLedger; n.staticMemory && ledger != nil {
		reduced.MemoryLedger = &v1alpha1.MemoryLedger{Zones: pick(ledger.Zones, active), Ended: ledger.Ended}
	}
	switch {
	case fitTheModel(reduced.Zones):
	case n.policy == policyNone && !n.staticMemory:
		var pooled v1alpha1.Zone
		for _, zone := range facts.Zones {
			pooled.Cores = append(pooled.Cores, zone.Cores...)
		}
		reduced.Zones, n.reduction = []v1alpha1.Zone{pooled}, asOneZone
	default:
		return nil, doubt(DoubtZones)
	}
	return &reduced, nil
}

// pinsElsewhere tells whether some memory is pinned to a zone that is not among those kept. A pod for which no manager
// has a hint gets the whole machine, idle zones included, and the model could not tell that group from a smaller one.
func pinsElsewhere(facts *v1alpha1.NodeFactsSpec, kept []v1alpha1.Zone) bool {
	dropped := func(id int32) bool {
		return !slices.ContainsFunc(kept, func(zone v1alpha1.Zone) bool { return zone.ID == id })
	}
	strays := func(b v1alpha1.MemoryBlock) bool { return slices.ContainsFunc(b.Zones, dropped) }
	return facts.MemoryLedger != nil && slices.ContainsFunc(facts.MemoryLedger.Ended, strays) ||
		slices.ContainsFunc(facts.Pods, func(pod v1alpha1.PodHolding) bool { return slices.ContainsFunc(pod.Memory, strays) })
}

// activeZones are the indexes of the zones that have CPUs, memory to pin, or devices to align.
func (n *Node) activeZones(facts *v1alpha1.NodeFactsSpec) (active []int) {
	withDevices, unplaced := map[int32]bool{}, false
	if n.policy != policyNone {
		for _, devices := range facts.Devices {
			unplaced = unplaced || devices.Unplaced > 0
			for _, group := range devices.Groups {
				for _, id := range group.Zones {
					withDevices[id] = true
				}
			}
		}
	}
	pinnable := func(m v1alpha1.ZoneMemory) bool { return n.staticMemory && m.Allocatable != 0 }
	for z, zone := range facts.Zones {
		switch {
		case len(zone.Cores) > 0, withDevices[zone.ID], slices.ContainsFunc(zone.Memory, pinnable):
			active = append(active, z)
		case unplaced:
			// A device in an unknown zone may lie in an idle one. They are all alike, so the first stands for them.
			active, unplaced = append(active, z), false
		}
	}
	return active
}

// hidesReuse tells that pooled zones cannot show how many of its init containers' CPUs a pod gets again. That decides
// how many it holds in the end, and how many whole cores are left for its later containers.
func (m *machine) hidesReuse(p *Pod) bool {
	return m.reduction == asOneZone && m.staticCPUs && p.reusesCPUs
}

func pick[T any](all []T, indexes []int) []T {
	picked := make([]T, len(indexes))
	for i, index := range indexes {
		picked[i] = all[index]
	}
	return picked
}

func (m *machine) hasOneZone() bool { return len(m.ids) == 1 && m.reduction == everyZone }
