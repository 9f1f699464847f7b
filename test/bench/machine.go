package main

import (
	"fmt"
	"math/rand/v2"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/cpuset"

	"headroom.internal/headroom/internal/base/version"
	"headroom.internal/headroom/pkg/apis/nodefacts/v1alpha1"
	"headroom.internal/headroom/test/objects"
)

// Every machine has the same totals however many zones it has, so that only its facts differ between scenarios.
const (
	// Each core has two threads, and core 0 is reserved.
	cores     = 64
	memoryGiB = 512
	nics      = 32
	nic       = "example.com/nic"

	// With these, the residents fit the smallest zones.
	maxResidents, maxResidentCores = 8, 6

	lopsidedEvery = 10
)

// A machine is an invented node with the pods that already run on it.
type machine struct {
	name string
	// A lopsided machine has all its NICs in a zone whose only usable core a resident holds. Its totals have room
	// for a pod with exclusive CPUs and a NIC, and only its facts show that the kubelet would reject it.
	lopsided  bool
	residents []*v1.Pod
	// factsVersion is the resource version of its NodeFacts, once it has one.
	factsVersion string
}

// newMachine gives each index residents of its own, so that few nodes are in the same state.
func newMachine(index, residents int) *machine {
	m := &machine{name: fmt.Sprint("node-", index), lopsided: index%lopsidedEvery == 0}
	random := rand.New(rand.NewPCG(1, uint64(index)))
	for r := range residents {
		held, device := 1+random.IntN(maxResidentCores), nic+"=1"
		switch {
		case m.lopsided && r == 0:
			held = 1
		case m.lopsided:
			device = ""
		}
		container := objects.Guaranteed(fmt.Sprintf("cpu=%d memory=%dGi %s", 2*held, 4+random.IntN(28), device))
		pod := objects.Pod(fmt.Sprint(m.name, "-", r), objects.Spec(container))
		pod.Namespace, pod.Spec.NodeName = metav1.NamespaceDefault, m.name
		m.residents = append(m.residents, pod)
	}
	return m
}

func allocatable() v1.ResourceList {
	return objects.Resources(fmt.Sprintf("cpu=%d memory=%dGi %s=%d", 2*(cores-1), memoryGiB, nic, nics))
}

func threads(core int) cpuset.CPUSet { return cpuset.New(core, core+cores) }

func (m *machine) zoneOfCore(core, zones int) int {
	switch {
	case !m.lopsided:
		return core * zones / cores
	case core < 2:
		return 0
	}
	return 1 + (core-2)*(zones-1)/(cores-2)
}

func (m *machine) zoneOfResident(resident, zones int) int {
	if m.lopsided && resident > 0 {
		return 1 + (resident-1)%(zones-1)
	}
	return resident % zones
}

// facts are what an agent would publish. They name the residents by UID, so those must have been created.
func (m *machine) facts(zones int) v1alpha1.NodeFactsSpec {
	spec := v1alpha1.NodeFactsSpec{
		Kubelet: v1alpha1.KubeletSettings{
			Version: version.Kubernetes, TopologyManagerPolicy: "single-numa-node", TopologyManagerScope: "container",
			CPUManagerPolicy: "static", ReservedCPUs: threads(0).String(), MemoryManagerPolicy: "Static", PodLevelResources: true,
		},
	}
	var groups []v1alpha1.DeviceGroup
	for z := range int32(zones) {
		bytes := int64(memoryGiB/zones) << 30
		spec.Zones = append(spec.Zones, v1alpha1.Zone{
			ID: z, Memory: []v1alpha1.ZoneMemory{{Resource: v1.ResourceMemory, Total: bytes, Allocatable: bytes}},
		})
		groups = append(groups, v1alpha1.DeviceGroup{Zones: []int32{z}, Healthy: int32(nics / zones)})
	}
	if m.lopsided {
		groups = []v1alpha1.DeviceGroup{{Zones: []int32{0}, Healthy: nics}}
	}
	spec.Devices = []v1alpha1.DevicePool{{Resource: nic, Groups: groups}}

	free := make([][]int, zones)
	for core := range cores {
		z := m.zoneOfCore(core, zones)
		spec.Zones[z].Cores = append(spec.Zones[z].Cores, v1alpha1.Core{CPUs: threads(core).String(), Socket: int32(2 * z / zones)})
		if core > 0 {
			free[z] = append(free[z], core)
		}
	}
	for r, pod := range m.residents {
		z := m.zoneOfResident(r, zones)
		taken := pod.Spec.Containers[0].Resources.Limits.Cpu().Value() / 2
		spec.Pods = append(spec.Pods, holding(pod, int32(z), free[z][:taken]))
		free[z] = free[z][taken:]
	}
	return spec
}

func holding(pod *v1.Pod, zone int32, heldCores []int) v1alpha1.PodHolding {
	container, cpus := pod.Spec.Containers[0], cpuset.New()
	for _, core := range heldCores {
		cpus = cpus.Union(threads(core))
	}
	h := v1alpha1.PodHolding{UID: pod.UID, CPUs: cpus.String(), Memory: []v1alpha1.MemoryBlock{
		{Container: container.Name, Resource: v1.ResourceMemory, Zones: []int32{zone}, Bytes: container.Resources.Limits.Memory().Value()},
	}}
	if devices, asked := container.Resources.Limits[nic]; asked {
		h.Devices = []v1alpha1.HeldDevices{{Resource: nic, Zones: []int32{zone}, Healthy: int32(devices.Value())}}
	}
	return h
}
