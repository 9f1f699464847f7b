package oracle

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	pluginapi "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"
	memorystate "k8s.io/kubernetes/pkg/kubelet/cm/memorymanager/state"
	"k8s.io/utils/cpuset"

	"headroom.internal/headroom/pkg/apis/nodefacts/v1alpha1"
)

// facts reads the managers' state as an agent would. All that the model learns of the kubelet goes through here.
func (k *kubelet) facts() *v1alpha1.NodeFactsSpec {
	facts := &v1alpha1.NodeFactsSpec{Kubelet: k.settings}
	facts.Kubelet.ReservedCPUs = k.reserved.String()
	books := k.memory.State().GetMachineState()
	for _, zone := range k.zones {
		if book := books[int(zone.ID)]; book != nil {
			for _, name := range slices.Sorted(maps.Keys(book.MemoryMap)) {
				table := book.MemoryMap[name]
				zone.Memory = append(zone.Memory, v1alpha1.ZoneMemory{Resource: name, Total: int64(table.TotalMemSize), Allocatable: int64(table.Allocatable)})
			}
		}
		facts.Zones = append(facts.Zones, zone)
	}
	for _, p := range k.pools {
		facts.Devices = append(facts.Devices, p.facts())
	}
	blocks := k.blocks()
	// The ledger is left out whenever the blocks say it all.
	needsLedger := false
	for _, own := range blocks {
		for _, b := range own {
			needsLedger = needsLedger || len(b.Zones) > 1
			books[int(b.Zones[0])].MemoryMap[b.Resource].Reserved -= uint64(b.Bytes)
		}
	}
	for _, book := range books {
		for _, table := range book.MemoryMap {
			needsLedger = needsLedger || table.Reserved != 0
		}
	}
	for _, pod := range k.active {
		if h := k.holding(pod, blocks); h.CPUs != "" || len(h.Memory)+len(h.Devices) > 0 {
			facts.Pods = append(facts.Pods, h)
		}
		delete(blocks, string(pod.UID))
	}
	if needsLedger {
		books = k.memory.State().GetMachineState()
		facts.MemoryLedger = &v1alpha1.MemoryLedger{Ended: slices.Concat(slices.Collect(maps.Values(blocks))...)}
		for _, zone := range k.zones {
			book := books[int(zone.ID)]
			entry := v1alpha1.ZoneLedger{Group: ids(book.Cells), Pinned: map[v1.ResourceName]int64{}}
			for name, table := range book.MemoryMap {
				entry.Pinned[name] = int64(table.Reserved)
			}
			facts.MemoryLedger.Zones = append(facts.MemoryLedger.Zones, entry)
		}
	}
	return facts
}

func ids(zones []int) (out []int32) {
	for _, z := range zones {
		out = append(out, int32(z))
	}
	return out
}

// blocks has the memory of every pod that the manager has not collected, by UID.
func (k *kubelet) blocks() map[string][]v1alpha1.MemoryBlock {
	byPod := map[string][]v1alpha1.MemoryBlock{}
	add := func(uid, container string, blocks []memorystate.Block) {
		for _, b := range blocks {
			byPod[uid] = append(byPod[uid], v1alpha1.MemoryBlock{Container: container, Resource: b.Type, Zones: ids(b.NUMAAffinity), Bytes: int64(b.Size)})
		}
	}
	for uid, containers := range k.memory.State().GetMemoryAssignments() {
		if whole := k.memory.GetPodMemory(uid); whole != nil {
			add(uid, "", whole)
			continue
		}
		for name, blocks := range containers {
			add(uid, name, blocks)
		}
	}
	return byPod
}

func (k *kubelet) holding(pod *v1.Pod, blocks map[string][]v1alpha1.MemoryBlock) v1alpha1.PodHolding {
	uid := string(pod.UID)
	h := v1alpha1.PodHolding{UID: pod.UID, Memory: blocks[uid]}
	cpus := k.cpus.GetPodCPUs(uid).List()
	held := map[string]bool{}
	for _, containers := range [][]v1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			cpus = append(cpus, k.cpus.GetExclusiveCPUs(uid, containers[i].Name).UnsortedList()...)
			for _, devices := range k.devices.GetDevices(uid, containers[i].Name) {
				for id := range devices {
					held[id] = true
				}
			}
		}
	}
	h.CPUs = cpuset.New(cpus...).String()
	for _, p := range k.pools {
		for _, g := range groupsOf(p.devices, func(d *pluginapi.Device) bool { return held[d.ID] }) {
			h.Devices = append(h.Devices, v1alpha1.HeldDevices{Resource: v1.ResourceName(p.name), Zones: g.Zones, Healthy: g.Healthy, Unhealthy: g.Unhealthy})
		}
	}
	return h
}

func (p *pool) facts() v1alpha1.DevicePool {
	facts := v1alpha1.DevicePool{Resource: v1.ResourceName(p.name)}
	facts.Groups = groupsOf(p.devices, func(d *pluginapi.Device) bool {
		// An agent cannot learn the zone of a device that it has never seen healthy.
		if p.unseen[d.ID] {
			facts.Unplaced++
		}
		return !p.unseen[d.ID]
	})
	return facts
}

func groupsOf(devices []*pluginapi.Device, include func(*pluginapi.Device) bool) (groups []v1alpha1.DeviceGroup) {
	for _, d := range devices {
		if !include(d) {
			continue
		}
		var zones []int32
		for _, zone := range d.GetTopology().GetNodes() {
			zones = append(zones, int32(zone.ID))
		}
		slices.Sort(zones)
		i := slices.IndexFunc(groups, func(g v1alpha1.DeviceGroup) bool { return slices.Equal(g.Zones, zones) })
		if i < 0 {
			i, groups = len(groups), append(groups, v1alpha1.DeviceGroup{Zones: zones})
		}
		if d.Health == pluginapi.Healthy {
			groups[i].Healthy++
		} else {
			groups[i].Unhealthy++
		}
	}
	return groups
}

// describe is equal for equal holdings.
func describe(h v1alpha1.PodHolding) string {
	slices.SortFunc(h.Memory, func(a, b v1alpha1.MemoryBlock) int {
		return cmp.Or(cmp.Compare(a.Container, b.Container), cmp.Compare(a.Resource, b.Resource))
	})
	slices.SortFunc(h.Devices, func(a, b v1alpha1.HeldDevices) int {
		return cmp.Or(cmp.Compare(a.Resource, b.Resource), slices.Compare(a.Zones, b.Zones))
	})
	return fmt.Sprint("CPUs [", h.CPUs, "] memory ", h.Memory, " devices ", h.Devices)
}

// corrupt tells that the kubelet's own books no longer add up. It hands a CPU out twice on some uneven machines, and
// loses memory when it frees a group's block before one that lies inside the group.
func (k *kubelet) corrupt() bool {
	all := k.cpus.State().GetDefaultCPUSet().Union(k.reserved)
	for uid, containers := range k.cpus.State().GetCPUAssignments() {
		own := k.cpus.GetPodCPUs(uid).Union(slices.Collect(maps.Values(containers))...)
		if !own.Intersection(all).IsEmpty() {
			return true
		}
		all = all.Union(own)
	}
	var balance int64
	for _, blocks := range k.blocks() {
		for _, b := range blocks {
			balance += b.Bytes
		}
	}
	for _, book := range k.memory.State().GetMachineState() {
		for _, table := range book.MemoryMap {
			balance -= int64(table.Reserved)
		}
	}
	return balance != 0
}
