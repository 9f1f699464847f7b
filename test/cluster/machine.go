package cluster

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/cadvisor/lib/model"
	"k8s.io/utils/cpuset"
)

// Sizes in bytes.
const (
	Mi = 1 << 20
	Gi = 1 << 30
)

// A Machine is the hardware that a kubelet and an agent see. Each zone with cores is a socket. CPUs are numbered as
// Linux does: the first thread of every core, zone by zone, and then the second.
type Machine struct {
	Zones          []Zone
	ThreadsPerCore int
	// AppArmor needs a host kernel with securityfs, whether or not that has AppArmor itself.
	AppArmor bool
}

// A Zone is a NUMA node.
type Zone struct {
	Cores int
	// Memory includes the hugepages.
	Memory uint64
	// HugePages has the number of pages of each size in bytes.
	HugePages map[uint64]uint64
}

// UniformMachine has equal zones, each with 4 cores of 2 threads, 16Gi, and four 1Gi pages.
func UniformMachine(zones int) Machine {
	m := Machine{ThreadsPerCore: 2}
	for range zones {
		m.Zones = append(m.Zones, Zone{Cores: 4, Memory: 16 * Gi, HugePages: map[uint64]uint64{Gi: 4}})
	}
	return m
}

// info is the machine as cAdvisor reports it.
func (m Machine) info() *model.MachineInfo {
	info, pages := &model.MachineInfo{}, map[uint64]uint64{}
	for _, zone := range m.Zones {
		info.NumSockets += min(zone.Cores, 1)
		info.NumPhysicalCores += zone.Cores
		info.MemoryCapacity += zone.Memory
		for size, count := range zone.HugePages {
			pages[size] += count
		}
	}
	info.NumCores = info.NumPhysicalCores * max(1, m.ThreadsPerCore)
	pools := func(counts map[uint64]uint64) (pools []model.HugePagesInfo) {
		// A kernel lists every size in every zone.
		for _, size := range slices.Sorted(maps.Keys(pages)) {
			pools = append(pools, model.HugePagesInfo{PageSize: size >> 10, NumPages: counts[size]})
		}
		return pools
	}
	info.HugePages = pools(pages)

	nextCore := 0
	for id, zone := range m.Zones {
		node := model.Node{Id: id, Memory: zone.Memory, HugePages: pools(zone.HugePages), Distances: slices.Repeat([]uint64{20}, len(m.Zones))}
		node.Distances[id] = 10
		for range zone.Cores {
			core := model.Core{Id: nextCore, SocketID: id}
			for cpu := nextCore; cpu < info.NumCores; cpu += info.NumPhysicalCores {
				core.Threads = append(core.Threads, cpu)
			}
			node.Cores = append(node.Cores, core)
			nextCore++
		}
		info.Topology = append(info.Topology, node)
	}
	return info
}

const (
	sysCPUs  = "sys/devices/system/cpu"
	sysZones = "sys/devices/system/node"
)

func hugePagesDir(zone int, sizeKiB uint64) string {
	return fmt.Sprintf("%s/node%d/hugepages/hugepages-%dkB", sysZones, zone, sizeKiB)
}

// writeSysfs lays the machine out under root/sys.
func (m Machine) writeSysfs(root string) error {
	info := m.info()
	all := fmt.Sprint("0-", info.NumCores-1)
	files := map[string]string{
		sysCPUs + "/online": all, sysCPUs + "/present": all, sysCPUs + "/possible": all,
		"sys/kernel/security/lsm":                "capability",
		"sys/module/apparmor/parameters/enabled": "N",
	}
	if m.AppArmor {
		files["sys/kernel/security/apparmor/profiles"], files["sys/module/apparmor/parameters/enabled"] = "", "Y"
	}
	pool := func(dir string, pages uint64) {
		files[dir+"/nr_hugepages"], files[dir+"/free_hugepages"], files[dir+"/surplus_hugepages"] = fmt.Sprint(pages), fmt.Sprint(pages), "0"
	}
	for _, pages := range info.HugePages {
		pool(fmt.Sprintf("sys/kernel/mm/hugepages/hugepages-%dkB", pages.PageSize), pages.NumPages)
	}
	links := map[string]string{}
	var zones []int
	for _, zone := range info.Topology {
		dir, cpus := fmt.Sprintf("%s/node%d", sysZones, zone.Id), cpuset.New()
		for _, core := range zone.Cores {
			siblings := cpuset.New(core.Threads...)
			cpus = cpus.Union(siblings)
			for _, cpu := range core.Threads {
				topology := fmt.Sprintf("%s/cpu%d/topology/", sysCPUs, cpu)
				files[topology+"core_id"], files[topology+"physical_package_id"] = fmt.Sprint(core.Id), fmt.Sprint(core.SocketID)
				files[topology+"thread_siblings_list"], files[topology+"core_cpus_list"] = siblings.String(), siblings.String()
				links[fmt.Sprintf("%s/cpu%d", dir, cpu)] = fmt.Sprint("../../cpu/cpu", cpu)
			}
		}
		files[dir+"/cpulist"] = cpus.String()
		files[dir+"/distance"] = strings.Trim(fmt.Sprint(zone.Distances), "[]")
		files[dir+"/meminfo"] = fmt.Sprintf("Node %d MemTotal:       %d kB\nNode %[1]d MemFree:        %[3]d kB", zone.Id, zone.Memory>>10, zone.Memory>>11)
		for _, pages := range zone.HugePages {
			pool(hugePagesDir(zone.Id, pages.PageSize), pages.NumPages)
		}
		zones = append(zones, zone.Id)
	}
	files[sysZones+"/online"] = cpuset.New(zones...).String()

	for path, content := range files {
		path = filepath.Join(root, path)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(path, []byte(content+"\n"), 0o644); err != nil {
			return err
		}
	}
	for path, target := range links {
		if err := os.Symlink(target, filepath.Join(root, path)); err != nil {
			return err
		}
	}
	return nil
}
