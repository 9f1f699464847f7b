package machine

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
	"k8s.io/utils/cpuset"

	"headroom.internal/headroom/pkg/apis/nodefacts/v1alpha1"
)

type files map[string]string

func (f files) host() Host {
	fsys := fstest.MapFS{}
	for name, content := range f {
		fsys[name] = &fstest.MapFile{Data: []byte(content + "\n")}
	}
	return Host{FS: fsys}
}

func (f files) cpu(dir string, cpu, socket, core int) {
	f[fmt.Sprintf("%s/cpu%d/topology/core_id", dir, cpu)] = fmt.Sprint(core)
	f[fmt.Sprintf("%s/cpu%d/topology/physical_package_id", dir, cpu)] = fmt.Sprint(socket)
}

func (f files) cache(cpu, index, level, id int, sharers string) {
	dir := fmt.Sprintf("%s/cpu%d/cache/index%d/", cpuDir, cpu, index)
	f[dir+"level"], f[dir+"id"], f[dir+"shared_cpu_map"] = fmt.Sprint(level), fmt.Sprint(id), sharers
}

// uneven has a zone with two L3 caches, a zone with one and an offline thread, and a zone of memory alone.
func uneven() files {
	f := files{
		nodeDir + "/online":         "0,2,10",
		zoneDir(0) + "/cpulist":     "0-1,4-5",
		zoneDir(0) + "/distance":    "10 21 30",
		zoneDir(0) + "/meminfo":     "\nNode 0 MemTotal:       2048 kB\nNode 0 MemFree:  1 kB",
		zoneDir(10) + "/meminfo":    "Node 10 MemTotal: 1 kB",
		zoneDir(2) + "/cpu6/online": "0",

		zoneDir(0) + "/hugepages/hugepages-2048kB/nr_hugepages":    "10",
		zoneDir(0) + "/hugepages/hugepages-2048kB/free_hugepages":  "7",
		zoneDir(0) + "/hugepages/hugepages-1048576kB/nr_hugepages": "0",
	}
	for _, cpu := range []int{0, 1, 4, 5} {
		f.cpu(zoneDir(0), cpu, 0, cpu%4)
	}
	f.cpu(zoneDir(2), 2, 1, 0)
	f.cpu(zoneDir(2), 6, 1, 0)
	f.cache(0, 0, 2, 9, "11")
	f.cache(0, 3, 3, 7, "00000000,00000011")
	f.cache(1, 3, 3, 8, "00000000,00000022")
	f.cache(2, 3, 3, 5, "00000000,00000004")
	return f
}

func TestLayout(t *testing.T) {
	withoutNUMA := files{cpuDir + "/cpufreq/boost": "1"}
	withoutNUMA.cpu(cpuDir, 0, 0, 0)
	withoutNUMA.cpu(cpuDir, 1, 1, 0)
	for name, tc := range map[string]struct {
		files    files
		want     []v1alpha1.Zone
		wantCPUs string
	}{
		"uneven zones": {uneven(), []v1alpha1.Zone{
			{
				ID:        0,
				Cores:     []v1alpha1.Core{{CPUs: "0,4", UncoreCache: new(int32(7))}, {CPUs: "1,5", UncoreCache: new(int32(8))}},
				Distances: []int32{10, 21, 30},
				Memory:    []v1alpha1.ZoneMemory{{Resource: "memory", Total: 2 << 20}},
			},
			{ID: 2, Cores: []v1alpha1.Core{{CPUs: "2", Socket: 1}}},
			{ID: 10, Memory: []v1alpha1.ZoneMemory{{Resource: "memory", Total: 1024}}},
		}, "0-2,4-5"},
		"a kernel without NUMA has a zone for each socket": {withoutNUMA, []v1alpha1.Zone{
			{ID: 0, Cores: []v1alpha1.Core{{CPUs: "0"}}},
			{ID: 1, Cores: []v1alpha1.Core{{CPUs: "1", Socket: 1}}},
		}, "0-1"},
	} {
		t.Run(name, func(t *testing.T) {
			layout, err := tc.files.host().Layout()
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(tc.want, layout.Zones); diff != "" {
				t.Error(diff)
			}
			if got := layout.CPUs.String(); got != tc.wantCPUs {
				t.Errorf("got CPUs %s, want %s", got, tc.wantCPUs)
			}
		})
	}
}

func TestLayoutNamesWhatIsWrong(t *testing.T) {
	if _, err := (files{}).host().Layout(); err == nil || !strings.Contains(err.Error(), "no CPU") {
		t.Errorf("with no sysfs: got error %v", err)
	}
	for _, path := range []string{"/distance", "/meminfo", "/cpu0/topology/core_id"} {
		f := uneven()
		f[zoneDir(0)+path] = "junk"
		if _, err := f.host().Layout(); err == nil || !strings.Contains(err.Error(), path) {
			t.Errorf("with junk in %s: got error %v", path, err)
		}
	}
}

func TestHugePages(t *testing.T) {
	host := uneven().host()
	layout, err := host.Layout()
	if err != nil {
		t.Fatal(err)
	}
	got, err := host.HugePages(layout)
	if err != nil {
		t.Fatal(err)
	}
	want := []HugePagePool{{Resource: "hugepages-2Mi", Total: 20 << 20, Used: 6 << 20}, {Resource: "hugepages-1Gi"}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestAppArmor(t *testing.T) {
	const enabled = "sys/module/apparmor/parameters/enabled"
	for name, tc := range map[string]struct {
		files files
		want  *bool
	}{
		"not in the kernel":         {files{}, new(false)},
		"switched off":              {files{enabled: "N"}, new(false)},
		"on":                        {files{enabled: "Y", "sys/kernel/security/apparmor/profiles": ""}, new(true)},
		"missing from securityfs":   {files{enabled: "Y", "sys/kernel/security/lsm": ""}, new(false)},
		"securityfs is not mounted": {files{enabled: "Y"}, nil},
	} {
		if diff := cmp.Diff(tc.want, tc.files.host().AppArmor()); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func FuzzSysfs(f *testing.F) {
	paths := slices.Sorted(maps.Keys(uneven()))
	for i := range paths {
		f.Add(uint(i), "-1")
		f.Add(uint(i), "2147483647")
	}
	f.Add(uint(0), "MemTotal: 9007199254740992 kB")
	f.Fuzz(func(t *testing.T, which uint, content string) {
		sysfs := uneven()
		sysfs[paths[which%uint(len(paths))]] = content
		host := sysfs.host()
		layout, err := host.Layout()
		if err != nil {
			return
		}
		threads := 0
		for _, zone := range layout.Zones {
			for _, core := range zone.Cores {
				cpus, err := cpuset.Parse(core.CPUs)
				if err != nil || cpus.IsEmpty() {
					t.Errorf("a core has CPUs %q", core.CPUs)
				}
				threads += cpus.Size()
			}
			if len(zone.Memory) > 0 && zone.Memory[0].Total < 0 {
				t.Errorf("zone %d has memory %+v", zone.ID, zone.Memory)
			}
		}
		if threads != layout.CPUs.Size() {
			t.Errorf("the cores have %d threads, and the machine %s", threads, layout.CPUs)
		}
		pools, _ := host.HugePages(layout)
		for _, pool := range pools {
			if pool.Used < 0 || pool.Used > pool.Total {
				t.Errorf("impossible pool %+v", pool)
			}
		}
	})
}
