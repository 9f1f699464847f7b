package nrt

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	topologyv1alpha2 "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/cpuset"

	"headroom.internal/headroom/internal/model/numa"
	"headroom.internal/headroom/pkg/apis/nodefacts/v1alpha1"
	"headroom.internal/headroom/test/objects"
)

var states = flag.Int("states", 3000, "random nodes for TestWhatIsRefusedTheExactModelRefuses")

const (
	gi                     = 1 << 30
	nic                    = "example.com/nic"
	pages                  = "hugepages-1Gi"
	cpusOfZone, coresOfOne = 8, 4
)

// machine is a random node, whose pods lie in any zones that their policy would allow.
type machine struct {
	*rand.Rand
	settings    v1alpha1.KubeletSettings
	allocatable []map[v1.ResourceName]int64
	reserved    []int
	tenants     []tenant
	serial      int
}

type tenant struct {
	pod    *v1.Pod
	shares []share
}

// share is something that a container holds. Only memory lies in several zones.
type share struct {
	container string
	resource  v1.ResourceName
	zones     []int
	amount    int64
	cpus      []int
	// hidden shares are those of init containers.
	hidden bool
}

func oneOf[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func newMachine(r *rand.Rand) *machine {
	m := &machine{Rand: r, settings: v1alpha1.KubeletSettings{
		TopologyManagerPolicy: oneOf(r, single, single, restricted, restricted, "best-effort", "none"),
		TopologyManagerScope:  oneOf(r, "container", "pod"),
		CPUManagerPolicy:      oneOf(r, "static", "static", "static", "none"),
		MemoryManagerPolicy:   oneOf(r, "Static", "Static", "None"),
		PodLevelResources:     true,
	}}
	for z := range oneOf(r, 1, 2, 2, 2, 3, 4) {
		m.allocatable = append(m.allocatable, map[v1.ResourceName]int64{nic: r.Int64N(4)})
		if m.settings.CPUManagerPolicy == "static" {
			reserved := max(r.IntN(3), 1-z)
			m.allocatable[z]["cpu"] = int64(cpusOfZone - reserved)
			for i := range reserved {
				m.reserved = append(m.reserved, z*cpusOfZone+i)
			}
		}
		if m.settings.MemoryManagerPolicy == "Static" {
			m.allocatable[z]["memory"], m.allocatable[z][pages] = oneOf[int64](r, 8, 12)*gi, oneOf[int64](r, 2, 4)*gi
		}
	}
	m.allocatable[0][nic]++
	if m.settings.CPUManagerPolicy == "static" {
		m.settings.ReservedCPUs = cpuset.New(m.reserved...).String()
		if r.IntN(5) == 0 {
			m.settings.CPUManagerPolicyOptions = map[string]string{"full-pcpus-only": "true"}
		}
	}
	return m
}

func (m *machine) randomPod() *v1.Pod {
	limits := func() string {
		return "cpu=" + oneOf(m.Rand, "500m", "1", "1", "2", "2", "3", "4", "6", "10") +
			" memory=" + oneOf(m.Rand, "256Mi", "256Mi", "1Gi", "4Gi", "7Gi", "13Gi") +
			oneOf(m.Rand, "", "", "", "", " hugepages-1Gi=1Gi", " hugepages-1Gi=3Gi", " hugepages-1Gi=5Gi") +
			oneOf(m.Rand, "", "", "", "", " "+nic+"=1", " "+nic+"=2", " "+nic+"=4")
	}
	m.serial++
	pod := assumed(fmt.Sprint("pod-", m.serial), []string{limits(), limits(), limits()}[:oneOf(m.Rand, 1, 1, 1, 2, 2, 3)]...)
	if m.IntN(4) == 0 {
		withInit(pod, limits())
	}
	if m.IntN(6) == 0 {
		pod.Spec.InitContainers = slices.Insert(pod.Spec.InitContainers, m.IntN(len(pod.Spec.InitContainers)+1), objects.Sidecar("side", objects.Guaranteed(limits())))
	}
	return pod
}

// used sums a resource in a zone as an exporter does, or with all that is hidden from it.
func (m *machine) used(name v1.ResourceName, zone int, hiddenToo bool) (sum int64) {
	for _, t := range m.tenants {
		for _, s := range t.shares {
			if s.resource == name && slices.Contains(s.zones, zone) && (hiddenToo || !s.hidden) {
				sum += s.amount / int64(len(s.zones))
			}
		}
	}
	return sum
}

func (m *machine) shares(match func(share) bool) (found []share) {
	for _, t := range m.tenants {
		found = append(found, slices.DeleteFunc(slices.Clone(t.shares), func(s share) bool { return !match(s) })...)
	}
	return found
}

// host tries to run a random pod in random zones.
func (m *machine) host(offset time.Duration) {
	pod := started(m.randomPod(), offset)
	m.tenants = append(m.tenants, tenant{pod: pod})
	zone := m.IntN(len(m.allocatable))
	for _, c := range numa.NewPod(pod).Containers {
		if m.settings.TopologyManagerScope == "container" {
			zone = m.IntN(len(m.allocatable))
		}
		if c.Role == numa.Init && m.IntN(2) == 0 {
			continue // later containers reuse all of it
		}
		for _, a := range slices.Concat([]numa.Amount{{Resource: "cpu", Value: int64(c.CPUs)}}, c.Memory, c.Devices) {
			if _, managed := m.allocatable[0][a.Resource]; managed && a.Value > 0 && !m.give(c, a, zone) {
				m.tenants = m.tenants[:len(m.tenants)-1]
				return
			}
		}
	}
}

func (m *machine) give(c numa.Container, a numa.Amount, zone int) bool {
	s := share{container: c.Name, resource: a.Resource, zones: []int{zone}, amount: a.Value, hidden: c.Role == numa.Init}
	isMemory := func(s share) bool { return s.resource == "memory" || s.resource == pages }
	lenient := m.settings.TopologyManagerPolicy != single && m.settings.TopologyManagerPolicy != restricted
	if lenient && isMemory(s) && len(m.allocatable) > 1 && m.serial%3 == 0 {
		s.zones = []int{0, 1}
	}
	for _, z := range s.zones {
		otherGroup := func(o share) bool {
			return isMemory(o) && slices.Contains(o.zones, z) && !slices.Equal(o.zones, s.zones)
		}
		if m.used(a.Resource, z, true)+a.Value/int64(len(s.zones)) > m.allocatable[z][a.Resource] || isMemory(s) && len(m.shares(otherGroup)) > 0 {
			return false
		}
	}
	for _, i := range m.Perm(cpusOfZone) {
		cpu := zone*cpusOfZone + i
		taken := slices.Contains(m.reserved, cpu) || len(m.shares(func(o share) bool { return slices.Contains(o.cpus, cpu) })) > 0
		if a.Resource == "cpu" && len(s.cpus) < c.CPUs && !taken {
			s.cpus = append(s.cpus, cpu)
		}
	}
	last := &m.tenants[len(m.tenants)-1]
	last.shares = append(last.shares, s)
	return true
}

func (m *machine) pods() (pods []*v1.Pod) {
	for _, t := range m.tenants {
		pods = append(pods, t.pod)
	}
	return pods
}

func (m *machine) export() *topologyv1alpha2.NodeResourceTopology {
	object := topology(m.settings.TopologyManagerPolicy, m.settings.TopologyManagerScope)
	for z, amounts := range m.allocatable {
		allocatable, available := v1.ResourceList{}, v1.ResourceList{}
		for name, amount := range amounts {
			allocatable[name] = *resource.NewQuantity(amount, resource.DecimalSI)
			available[name] = *resource.NewQuantity(amount-m.used(name, z, false), resource.DecimalSI)
		}
		object.Zones = append(object.Zones, zone(z, objects.Resources("cpu=8"), allocatable, available))
	}
	unlist(object, oneOf(m.Rand, "", "", "", "", "", "memory", pages))
	switch m.IntN(4) {
	case 0:
		return object
	case 1:
		return sign(object, "all", append(m.pods(), old("static"))...)
	}
	return sign(object, oneOf(m.Rand, "all", "with-exclusive-resources"), m.pods()...)
}

func (m *machine) facts() *v1alpha1.NodeFactsSpec {
	spec := &v1alpha1.NodeFactsSpec{Kubelet: m.settings, Devices: []v1alpha1.DevicePool{{Resource: nic}}}
	for z, amounts := range m.allocatable {
		zone := v1alpha1.Zone{ID: int32(z)}
		for core := range coresOfOne {
			first := z*cpusOfZone + 2*core
			zone.Cores = append(zone.Cores, v1alpha1.Core{CPUs: fmt.Sprint(first, "-", first+1), Socket: int32(z)})
		}
		for _, name := range []v1.ResourceName{"memory", pages} {
			zone.Memory = append(zone.Memory, v1alpha1.ZoneMemory{Resource: name, Total: amounts[name], Allocatable: amounts[name]})
		}
		spec.Zones = append(spec.Zones, zone)
		if amounts[nic] > 0 {
			spec.Devices[0].Groups = append(spec.Devices[0].Groups, v1alpha1.DeviceGroup{Zones: []int32{zone.ID}, Healthy: int32(amounts[nic])})
		}
	}
	for _, t := range m.tenants {
		holding, cpus, devices := v1alpha1.PodHolding{UID: t.pod.UID}, cpuset.New(), make([]int32, len(m.allocatable))
		for _, s := range t.shares {
			switch s.resource {
			case "cpu":
				cpus = cpus.Union(cpuset.New(s.cpus...))
			case nic:
				devices[s.zones[0]] += int32(s.amount)
			default:
				block := v1alpha1.MemoryBlock{Container: s.container, Resource: s.resource, Bytes: s.amount}
				for _, z := range s.zones {
					block.Zones = append(block.Zones, int32(z))
				}
				holding.Memory = append(holding.Memory, block)
			}
		}
		for z, count := range devices {
			if count > 0 {
				holding.Devices = append(holding.Devices, v1alpha1.HeldDevices{Resource: nic, Zones: []int32{int32(z)}, Healthy: count})
			}
		}
		holding.CPUs = cpus.String()
		spec.Pods = append(spec.Pods, holding)
	}
	return spec
}

// The report is read at one time, and judged by after pods may have come and gone.
func TestWhatIsRefusedTheExactModelRefuses(t *testing.T) {
	rejected, foreseen := 0, 0
	for seed := range *states {
		m := newMachine(rand.New(rand.NewPCG(uint64(seed), 0)))
		for range m.IntN(25) {
			m.host(-oneOf(m.Rand, time.Minute, time.Second))
		}
		object := m.export()
		report := parse(t, object)
		if m.IntN(3) > 0 {
			report = besides(report, m.pods()...)
		}
		if m.IntN(2) == 0 {
			m.tenants = slices.DeleteFunc(m.tenants, func(tenant) bool { return m.IntN(3) == 0 })
			for range m.IntN(10) {
				m.host(time.Second)
			}
		}
		if m.IntN(2) == 0 {
			report = report.Excusing(MissesArrivals)
		}
		node, err := numa.FromFacts(m.facts())
		if err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		exact, view := node.With(m.pods()), report.With(m.pods())
		for range 10 {
			pod := numa.NewPod(m.randomPod())
			got, want := view.Admit(pod), exact.Admit(pod)
			proven := got.Outcome == numa.Refused || got.Outcome == numa.Wait && !view.wary
			if proven && want.Outcome == numa.Admitted {
				facts, _ := json.Marshal(m.facts())
				zones, _ := json.Marshal(object.Zones)
				t.Fatalf("seed %d: needless %+v\npod %+v\nzones %s\nfacts %s", seed, got.Refusals, pod.Containers, zones, facts)
			}
			if want.Outcome == numa.Refused {
				if rejected++; proven {
					foreseen++
				}
			}
		}
	}
	t.Logf("proved %d of %d rejections among %d pods", foreseen, rejected, *states*10)
	if foreseen <= rejected/2 {
		t.Error("it proves too little for the property to mean anything")
	}
}
