package machine

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/bits"
	"regexp"
	"slices"
	"strconv"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/utils/cpuset"

	"headroom.internal/headroom/pkg/apis/nodefacts/v1alpha1"
)

// Layout is the part of a machine that the kubelet looks at only when it starts.
type Layout struct {
	// Zones have their cores, distances and the total of their ordinary memory.
	Zones []v1alpha1.Zone
	CPUs  cpuset.CPUSet
	// pageSizes are the hugepage sizes of each zone, in KiB.
	pageSizes map[int32][]int32
}

// core is a physical core and its online threads.
type core struct {
	socket, id int32
	threads    []int
}

// Layout reads the zones and their online CPUs.
func (h Host) Layout() (*Layout, error) {
	ids, err := h.numbered(nodeDir, "node", "")
	if err != nil {
		return nil, err
	}
	layout := &Layout{pageSizes: map[int32][]int32{}}
	for _, id := range ids {
		if err := h.addZone(layout, id); err != nil {
			return nil, err
		}
	}
	if len(ids) == 0 {
		if err := h.addSocketsAsZones(layout); err != nil {
			return nil, err
		}
	}
	if layout.CPUs.IsEmpty() {
		return nil, errors.New("no CPU under sys/devices/system")
	}
	return layout, nil
}

func (h Host) addZone(layout *Layout, id int32) error {
	cores, err := h.cores(zoneDir(id))
	if err != nil {
		return err
	}
	zone := v1alpha1.Zone{ID: id, Cores: h.addCores(layout, cores)}
	if zone.Distances, err = h.distances(id); err != nil {
		return err
	}
	if zone.Memory, err = h.memory(id); err != nil {
		return err
	}
	if layout.pageSizes[id], err = h.numbered(zoneDir(id)+"/hugepages", "hugepages-", "kB"); err != nil {
		return err
	}
	layout.Zones = append(layout.Zones, zone)
	return nil
}

// addSocketsAsZones describes a machine whose kernel was built without NUMA.
func (h Host) addSocketsAsZones(layout *Layout) error {
	cores, err := h.cores(cpuDir)
	if err != nil {
		return err
	}
	sockets := map[int32][]core{}
	for _, c := range cores {
		id := max(c.socket, 0) // -1 where the firmware does not say
		sockets[id] = append(sockets[id], c)
	}
	for _, id := range slices.Sorted(maps.Keys(sockets)) {
		layout.Zones = append(layout.Zones, v1alpha1.Zone{ID: id, Cores: h.addCores(layout, sockets[id])})
	}
	return nil
}

// cores groups the CPUs in dir, in order of their lowest thread.
func (h Host) cores(dir string) ([]core, error) {
	cpus, err := h.numbered(dir, "cpu", "")
	if err != nil {
		return nil, err
	}
	var cores []core
	for _, cpu := range cpus {
		at := fmt.Sprintf("%s/cpu%d", dir, cpu)
		if online, _ := h.text(at, "online"); online == "0" { // a CPU that cannot go offline has no such file
			continue
		}
		id, idErr := h.number(at, "topology/core_id")
		socket, socketErr := h.number(at, "topology/physical_package_id")
		if err := errors.Join(idErr, socketErr); errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		i := slices.IndexFunc(cores, func(c core) bool { return c.socket == socket && c.id == id })
		if i < 0 {
			i, cores = len(cores), append(cores, core{socket: socket, id: id})
		}
		cores[i].threads = append(cores[i].threads, int(cpu))
	}
	return cores, nil
}

// addCores counts the cores of one zone among the machine's CPUs, and describes them.
func (h Host) addCores(layout *Layout, cores []core) []v1alpha1.Core {
	var described []v1alpha1.Core
	var all []int
	for _, c := range cores {
		all = append(all, c.threads...)
		described = append(described, v1alpha1.Core{
			CPUs:        cpuset.New(c.threads...).String(),
			Socket:      c.socket,
			UncoreCache: h.uncoreCache(c.threads[0], len(cores)*len(c.threads)),
		})
	}
	layout.CPUs = layout.CPUs.Union(cpuset.New(all...))
	return described
}

// uncoreCache finds the first cache above level 2 that is not simply the whole zone's. Like the kubelet,
// it does without where sysfs is incomplete, as it is in many virtual machines.
func (h Host) uncoreCache(cpu, threadsInZone int) *int32 {
	dir := fmt.Sprintf("%s/cpu%d/cache", cpuDir, cpu)
	indexes, _ := h.numbered(dir, "index", "")
	for _, index := range indexes {
		at := fmt.Sprintf("%s/index%d", dir, index)
		id, idErr := h.number(at, "id")
		level, levelErr := h.number(at, "level")
		mask, maskErr := h.text(at, "shared_cpu_map")
		if errors.Join(idErr, levelErr, maskErr) != nil {
			return nil
		}
		sharers := 0
		for word := range strings.SplitSeq(mask, ",") {
			n, err := strconv.ParseUint(word, 16, 64)
			if err != nil {
				return nil
			}
			sharers += bits.OnesCount64(n)
		}
		if level > 2 && sharers != threadsInZone {
			return &id
		}
	}
	return nil
}

func (h Host) distances(zone int32) ([]int32, error) {
	text, err := h.text(zoneDir(zone), "distance")
	if err != nil {
		return nil, unlessMissing(err)
	}
	var distances []int32
	for field := range strings.FieldsSeq(text) {
		n, err := strconv.ParseUint(field, 10, 31)
		if err != nil {
			return nil, fmt.Errorf("%s/distance: %w", zoneDir(zone), err)
		}
		distances = append(distances, int32(n))
	}
	return distances, nil
}

var memTotal = regexp.MustCompile(`MemTotal:\s*([0-9]+) kB`)

func (h Host) memory(zone int32) ([]v1alpha1.ZoneMemory, error) {
	text, err := h.text(zoneDir(zone), "meminfo")
	if err != nil {
		return nil, unlessMissing(err)
	}
	match := memTotal.FindStringSubmatch(text)
	if match == nil {
		return nil, fmt.Errorf("%s/meminfo has no MemTotal", zoneDir(zone))
	}
	kib, err := strconv.ParseInt(match[1], 10, 53)
	if err != nil {
		return nil, fmt.Errorf("%s/meminfo: %w", zoneDir(zone), err)
	}
	return []v1alpha1.ZoneMemory{{Resource: v1.ResourceMemory, Total: kib << 10}}, nil
}
