package numa

import (
	"cmp"
	"encoding/binary"
	"slices"
	"unique"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	v1helper "k8s.io/kubernetes/pkg/apis/core/v1/helper"
	"k8s.io/kubernetes/pkg/apis/core/v1/helper/qos"
)

// Amounts are capped far above any machine, so that no sum overflows.
const (
	maxAmount   = 1 << 56
	maxCPUsUsed = 1 << 20
)

// Pod is what a pod asks of the kubelet's resource managers. It is read-only.
type Pod struct {
	// Containers are in the kubelet's order: init containers and sidecars as listed, then the others.
	Containers []Container
	// Total is what the topology manager aligns under scope "pod".
	Total Container

	shape Shape
	// requested is the topology policy that the pod asks to be placed under.
	requested policy
	// amounts counts the entries of memory and devices in all containers.
	amounts int

	pinsMemory, reusesCPUs bool
	cpuTakers              int // containers with exclusive CPUs
	// podLevel is the same pod as a kubelet with PodLevelResourceManagers sees it. It is nil for a pod without
	// pod-level resources, and budget is set only in it.
	podLevel *Pod
	budget   *budget
}

// A Shape is equal for pods that every kubelet's managers treat alike, unless they have pod-level resources.
type Shape unique.Handle[string]

// Shape is zero for nil.
func (p *Pod) Shape() Shape {
	if p == nil {
		return Shape{}
	}
	return p.shape
}

// KeepsTotal tells whether the running pod holds just its Total. An init container may need more, and so may the pod as a whole.
func (p *Pod) KeepsTotal() bool {
	lasting := assemble(slices.DeleteFunc(slices.Clone(p.Containers), func(c Container) bool { return c.Role == Init }), nil).Total
	return p.podLevel == nil && lasting.CPUs == p.Total.CPUs && slices.Equal(lasting.Memory, p.Total.Memory) && slices.Equal(lasting.Devices, p.Total.Devices)
}

// Role tells how long a container keeps what it is given.
type Role uint8

// The roles. Later containers can reuse only what an Init container took.
const (
	App Role = iota
	Init
	Sidecar
)

// Container is what one container asks for.
type Container struct {
	Name string
	Role Role
	// CPUs is the number of exclusive CPUs that a static CPU manager would give it.
	CPUs int
	// Memory is what a static memory manager would pin, by name, hugepages and zero amounts included.
	Memory []Amount
	// Devices are its limits on extended resources, by name, zero amounts included.
	Devices []Amount
}

// Amount is a number of bytes or of devices.
type Amount struct {
	Resource v1.ResourceName
	Value    int64
	// Fractional marks memory that is no whole number of bytes, which the memory manager rejects.
	Fractional bool
	// DRA marks devices that a ResourceClaim provides in place of a device plugin.
	DRA bool
}

// NewPod returns nil for a pod that no manager of any kubelet would look at.
func NewPod(pod *v1.Pod) *Pod {
	if !concernsManagers(pod) {
		return nil
	}
	guaranteed, podLevel := qos.GetPodQOS(pod) == v1.PodQOSGuaranteed, resourcehelper.IsPodLevelResourcesSet(pod)
	p := assemble(containersOf(pod, func(*v1.Container) bool { return guaranteed && !podLevel }), nil)
	if podLevel {
		containers := containersOf(pod, func(c *v1.Container) bool { return guaranteed && guaranteedAlone(c) })
		if p.podLevel = assemble(containers, newBudget(pod, guaranteed)); !p.podLevel.TooComplex() {
			p.podLevel.budget.findStarved(containers)
		}
	}
	return p
}

func concernsManagers(pod *v1.Pod) bool {
	return qos.GetPodQOS(pod) == v1.PodQOSGuaranteed || anyLimitsDevices(pod.Spec.Containers) || anyLimitsDevices(pod.Spec.InitContainers)
}

func containersOf(pod *v1.Pod, exclusive func(*v1.Container) bool) []Container {
	containers := make([]Container, 0, len(pod.Spec.InitContainers)+len(pod.Spec.Containers))
	for i := range pod.Spec.InitContainers {
		c, role := &pod.Spec.InitContainers[i], Init
		if podutil.IsRestartableInitContainer(c) {
			role = Sidecar
		}
		containers = append(containers, newContainer(pod, c, role, exclusive(c)))
	}
	for i := range pod.Spec.Containers {
		c := &pod.Spec.Containers[i]
		containers = append(containers, newContainer(pod, c, App, exclusive(c)))
	}
	return containers
}

func anyLimitsDevices(containers []v1.Container) bool {
	for i := range containers {
		if limitsDevices(&containers[i]) {
			return true
		}
	}
	return false
}

func limitsDevices(c *v1.Container) bool {
	for name := range c.Resources.Limits {
		if !v1helper.IsNativeResource(name) {
			return true
		}
	}
	return false
}

func newContainer(pod *v1.Pod, c *v1.Container, role Role, exclusive bool) Container {
	out := Container{Name: c.Name, Role: role}
	if exclusive {
		out.CPUs, out.Memory = exclusiveCPUs(c.Resources.Requests), pinnedMemory(c.Resources.Requests)
	}
	for name, q := range c.Resources.Limits {
		if !v1helper.IsNativeResource(name) {
			out.Devices = append(out.Devices, Amount{Resource: name, Value: capped(q, maxAmount), DRA: claimed(pod, c.Name, name)})
		}
	}
	slices.SortFunc(out.Devices, byResource)
	return out
}

func exclusiveCPUs(requests v1.ResourceList) int {
	if q := requests[v1.ResourceCPU]; whole(q) {
		return int(capped(q, maxCPUsUsed))
	}
	return 0
}

func pinnedMemory(requests v1.ResourceList) []Amount {
	var amounts []Amount
	for name, q := range requests {
		if name == v1.ResourceMemory || v1helper.IsHugePageResourceName(name) {
			amounts = append(amounts, Amount{Resource: name, Value: capped(q, maxAmount), Fractional: !whole(q)})
		}
	}
	slices.SortFunc(amounts, byResource)
	return amounts
}

func claimed(pod *v1.Pod, container string, name v1.ResourceName) bool {
	status := pod.Status.ExtendedResourceClaimStatus
	return status != nil && slices.ContainsFunc(status.RequestMappings, func(m v1.ContainerExtendedResourceRequest) bool {
		return m.ContainerName == container && m.ResourceName == string(name)
	})
}

func whole(q resource.Quantity) bool { return q.CmpInt64(maxAmount) > 0 || q.CmpInt64(q.Value()) == 0 }

func capped(q resource.Quantity, limit int64) int64 {
	if q.CmpInt64(limit) > 0 {
		return limit
	}
	return max(q.Value(), 0)
}

func byResource(a, b Amount) int { return cmp.Compare(a.Resource, b.Resource) }

func assemble(containers []Container, b *budget) *Pod {
	p := &Pod{Containers: containers, budget: b}
	var cpus peak
	for _, c := range containers {
		cpus.add(c.Role, int64(c.CPUs))
		p.amounts += len(c.Memory) + len(c.Devices)
		p.cpuTakers += min(c.CPUs, 1)
		p.pinsMemory = p.pinsMemory || len(c.Memory) > 0
		p.reusesCPUs = p.reusesCPUs || c.CPUs > 0 && c.Role == Init
	}
	p.Total.CPUs = int(min(cpus.most, maxCPUsUsed))
	p.Total.Devices = totals(containers, func(c *Container) []Amount { return c.Devices }, false)
	p.Total.Memory = totals(containers, func(c *Container) []Amount { return c.Memory }, true)
	shape := appendShape(nil, containers)
	if b != nil {
		p.amounts += len(b.Memory)
		shape = appendShape(shape, []Container{b.Container})
	}
	p.shape = Shape(unique.Make(string(shape)))
	return p
}

// peak is the most that a pod's containers use at one time.
type peak struct{ lasting, most int64 }

func (p *peak) add(role Role, value int64) {
	now := min(p.lasting+value, maxAmount)
	p.most = max(p.most, now)
	if role != Init {
		p.lasting = now
	}
}

// totals finds the peak of each resource. The memory manager counts only those that an App container names.
func totals(containers []Container, amounts func(*Container) []Amount, appsOnly bool) []Amount {
	type total struct {
		peak
		Amount
		counted bool
	}
	byName := map[v1.ResourceName]total{}
	for i := range containers {
		c := &containers[i]
		for _, a := range amounts(c) {
			t := byName[a.Resource]
			t.add(c.Role, a.Value)
			t.Amount = Amount{Resource: a.Resource, Value: t.most, Fractional: t.Fractional || a.Fractional, DRA: t.DRA || a.DRA}
			t.counted = t.counted || c.Role == App || !appsOnly
			byName[a.Resource] = t
		}
	}
	var out []Amount
	for _, t := range byName {
		if t.counted || t.Fractional {
			out = append(out, t.Amount)
		}
	}
	slices.SortFunc(out, byResource)
	return out
}

func appendShape(b []byte, containers []Container) []byte {
	text := func(s string) { b = append(binary.AppendUvarint(b, uint64(len(s))), s...) }
	for _, c := range containers {
		text(c.Name)
		b = binary.AppendVarint(append(b, byte(c.Role)), int64(c.CPUs))
		for _, amounts := range [][]Amount{c.Memory, c.Devices} {
			b = binary.AppendUvarint(b, uint64(len(amounts)))
			for _, a := range amounts {
				text(string(a.Resource))
				value := a.Value
				if a.Fractional || a.DRA {
					value = ^value
				}
				b = binary.AppendVarint(b, value)
			}
		}
	}
	return b
}
