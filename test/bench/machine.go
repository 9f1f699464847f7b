package main

import (
	"fmt"
	"math/rand/v2"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/cpuset"

	"headroom.internal/headroom/internal/base/version"
	"headroom.internal/headroom/pkg/apis/nodefacts/v1alpha1"
	"headroom.internal/headroom/test/embedded"
	"headroom.internal/headroom/test/objects"
)

// Every machine has the same totals however many zones it has, so that only its facts differ between scenarios.
const (
	// Each core has two threads, and core 0 is reserved.
	cores     = 64
	usableCPU = 2 * (cores - 1)
	memoryGiB = 512
	nics      = 32
	nic       = "example.com/nic"

	lopsidedEvery = 10
	// fewPods is how many pods with CPUs of their own run on a machine of a workload with no load.
	fewPods = 3
	// sharedLoad is the share of a loaded machine's CPUs that its ordinary pods take.
	sharedLoad = 0.1
)

// A machine is an invented node with the pods that run on it.
type machine struct {
	name string
	// A lopsided machine has all its NICs in a zone with no usable core. Its totals have room for a pod with
	// exclusive CPUs and a NIC, and only its zones show that the kubelet would reject it.
	lopsided bool
	facts    *v1alpha1.NodeFacts
	pods     []*v1.Pod
}

// newMachine gives each index pods of its own, so that few nodes are in the same state.
func newMachine(index int, s scenario) *machine {
	m := &machine{name: fmt.Sprint("node-", index), lopsided: index%lopsidedEvery == 0}
	m.facts = &v1alpha1.NodeFacts{ObjectMeta: metav1.ObjectMeta{Name: m.name}, Spec: m.emptyFacts(s.zones)}
	random := rand.New(rand.NewPCG(1, uint64(index)))
	resident := func(container v1.Container) *v1.Pod {
		return started(*boundTo(m.name, *newPod(fmt.Sprint(m.name, "-", len(m.pods)), container)))
	}
	most, room, eachShared := fewPods, int64(usableCPU), 50
	if load := s.workload.load; load > 0 {
		most, room = s.residents-1, int64(usableCPU*(load-sharedLoad+(1-load)*(2*random.Float64()-1)))
	}
	for tries := 0; len(m.pods) < min(most, s.residents) && room > 0 && tries < 2*nics; tries++ {
		container := alignedContainer(random.IntN(200))
		if m.lopsided {
			delete(container.Resources.Limits, nic)
			delete(container.Resources.Requests, nic)
		}
		if cpus := container.Resources.Limits.Cpu().Value(); cpus <= room && m.admit(resident(container)) == nil {
			room -= cpus
		}
	}
	if s.workload.load > 0 {
		eachShared = int(1000*sharedLoad*usableCPU) / (s.residents - len(m.pods))
	}
	for len(m.pods) < s.residents {
		m.pods = append(m.pods, resident(objects.Burstable(fmt.Sprintf("cpu=%dm memory=256Mi", eachShared))))
	}
	return m
}

// admit fails if the kubelet would reject the pod.
func (m *machine) admit(pod *v1.Pod) error {
	if _, err := embedded.Admit(m.facts, pod); err != nil {
		return fmt.Errorf("on %s, %w", m.name, err)
	}
	m.pods = append(m.pods, pod)
	return nil
}

func (m *machine) remove(uid types.UID) {
	m.pods = slices.DeleteFunc(m.pods, func(pod *v1.Pod) bool { return pod.UID == uid })
	m.facts.Spec.Pods = slices.DeleteFunc(m.facts.Spec.Pods, func(held v1alpha1.PodHolding) bool { return held.UID == uid })
}

// snapshot is the facts as they are now. It shares with them all that never changes.
func (m *machine) snapshot() *v1alpha1.NodeFacts {
	facts := *m.facts
	facts.Spec.Pods = slices.Clone(facts.Spec.Pods)
	return &facts
}

func (m *machine) clone() *machine {
	twin := &machine{name: m.name, lopsided: m.lopsided, facts: m.snapshot()}
	for _, pod := range m.pods {
		twin.pods = append(twin.pods, new(*pod))
	}
	return twin
}

func (m *machine) node() *v1.Node {
	room := objects.Resources(fmt.Sprintf("cpu=%d memory=%dGi pods=250 %s=%d", usableCPU, memoryGiB, nic, nics))
	return &v1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: m.name, UID: types.UID(m.name), Labels: map[string]string{v1.LabelHostname: m.name, v1.LabelOSStable: "linux"}},
		Status: v1.NodeStatus{Capacity: room, Allocatable: room, Conditions: []v1.NodeCondition{{Type: v1.NodeReady, Status: v1.ConditionTrue}},
			NodeInfo: v1.NodeSystemInfo{OperatingSystem: "linux", KubeletVersion: version.Kubernetes}},
	}
}

func threads(core int) cpuset.CPUSet { return cpuset.New(core, core+cores) }

func (m *machine) zoneOfCore(core, zones int) int {
	switch {
	case !m.lopsided:
		return core * zones / cores
	case core == 0:
		return 0
	}
	return 1 + (core-1)*(zones-1)/(cores-1)
}

func (m *machine) emptyFacts(zones int) v1alpha1.NodeFactsSpec {
	spec := v1alpha1.NodeFactsSpec{
		Kubelet: v1alpha1.KubeletSettings{
			Version: version.Kubernetes, TopologyManagerPolicy: "single-numa-node", TopologyManagerScope: "container",
			CPUManagerPolicy: "static", ReservedCPUs: threads(0).String(), MemoryManagerPolicy: "Static", PodLevelResources: true,
		},
		Devices: objects.EvenDevices(nic, zones, nics/zones),
	}
	if m.lopsided {
		spec.Devices = objects.EvenDevices(nic, 1, nics)
	}
	for z := range int32(zones) {
		bytes := int64(memoryGiB/zones) << 30
		spec.Zones = append(spec.Zones, v1alpha1.Zone{
			ID: z, Memory: []v1alpha1.ZoneMemory{{Resource: v1.ResourceMemory, Total: bytes, Allocatable: bytes}},
		})
	}
	for core := range cores {
		z := m.zoneOfCore(core, zones)
		spec.Zones[z].Cores = append(spec.Zones[z].Cores, v1alpha1.Core{CPUs: threads(core).String(), Socket: int32(2 * z / zones)})
	}
	return spec
}
