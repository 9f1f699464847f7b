package numa

import (
	"math/bits"
	"slices"

	v1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"
	v1helper "k8s.io/kubernetes/pkg/apis/core/v1/helper"
	"k8s.io/kubernetes/pkg/apis/core/v1/helper/qos"
)

// Pinning tells whether a pod's working containers each have CPUs of their own, with their hugepages and devices, in
// one zone. That is so if it has no Obstacle, no Doubt and no Unaligned device.
type Pinning struct {
	QoS v1.PodQOSClass
	// Grants are in the kubelet's order.
	Grants    []Grant
	Obstacles []Obstacle
	// Doubt says why the grants are not known, which then show only what the pod asks for.
	Doubt string
	// Unaligned are the devices that may lie in any zone, in a pod that is otherwise pinned.
	Unaligned []Unaligned
}

// Pinned tells whether the pod is known to be pinned.
func (p Pinning) Pinned() bool {
	return len(p.Obstacles) == 0 && p.Doubt == "" && len(p.Unaligned) == 0
}

// Has tells whether one of the obstacles is of that kind.
func (p Pinning) Has(h Hindrance) bool {
	return slices.ContainsFunc(p.Obstacles, func(o Obstacle) bool { return o.Hindrance == h })
}

// The doubts that concern only pinning.
const (
	DoubtNoFacts    = "no-facts"   // no agent reports the node
	DoubtUnreported = "unreported" // the facts do not show the pod yet, or pods ahead of it
	DoubtOwner      = "owner"      // the facts do not tell which container holds what
)

// Grant is what one container is given.
type Grant struct {
	Name string
	Role Role
	// QoS is the class that the container would have as a pod by itself.
	QoS v1.PodQOSClass
	// Works is false for an init container, and for a helper that asks for under one CPU, no hugepages and no device.
	// Those may share CPUs in a pod that counts as pinned.
	Works bool
	// CPUs counts its exclusive CPUs. CPUZones, like every set of zones here, has a bit for each zone ID.
	CPUs     int
	CPUZones uint64
	// Pooled tells that the CPUs are exclusive to the pod, and serve all its containers that have none of their own.
	Pooled bool
	// Lots are its memory, hugepages and devices.
	Lots []Lot
	// Inexact tells that the zones are those of the whole pod, of which this container may use fewer.
	Inexact bool
}

// Lot is where a container has one resource. It has no zones if the kubelet does not tie the resource to any.
type Lot struct {
	Resource v1.ResourceName
	Zones    uint64
	// Zoneless tells that one of the devices reports no zone.
	Zoneless bool
}

func (g *Grant) split() bool {
	zones := g.CPUZones
	for _, lot := range g.Lots {
		zones |= lot.Zones
	}
	return g.Works && g.CPUs > 0 && bits.OnesCount64(zones) > 1
}

func (g *Grant) mapsPages() bool {
	return slices.ContainsFunc(g.Lots, func(l Lot) bool { return v1helper.IsHugePageResourceName(l.Resource) })
}

// Hindrance is a kind of Obstacle.
type Hindrance string

// What keeps a pod from being pinned.
const (
	NoLimit           Hindrance = "NoLimit"
	RequestBelowLimit Hindrance = "RequestBelowLimit"
	FractionalCPU     Hindrance = "FractionalCPU"
	PodLevelResources Hindrance = "PodLevelResources"
	CPUPolicy         Hindrance = "CPUManagerPolicy"
	MemoryPolicy      Hindrance = "MemoryManagerPolicy"
	TopologyPolicy    Hindrance = "TopologyManagerPolicy"
	SplitOverZones    Hindrance = "SplitOverZones"
	// NotGranted is for a container that has no exclusive CPUs although nothing else stands in the way, as after a resize.
	NotGranted Hindrance = "NotGranted"
	// HostPages means that the host has taken hugepages which the pod needs.
	HostPages Hindrance = "HostPages"
)

// Obstacle is one thing that keeps a pod from being pinned.
type Obstacle struct {
	Hindrance Hindrance
	// Container is empty for an obstacle in the node, or in the pod as a whole.
	Container string
	Role      Role
	Resources []v1.ResourceName
	// Request is that for CPU, with FractionalCPU.
	Request string
	// PodLevel tells that pod-level resources make the pod Guaranteed, and yet each container is judged by itself.
	PodLevel bool
}

// PinningAsked is what follows from the pod alone, for a node that is not known for the given reason.
func PinningAsked(pod *v1.Pod, doubt string) Pinning {
	// A kubelet may have the gate with which it pins pods that have pod-level resources. If even that would not do,
	// the advice is for a kubelet without it.
	var p Pinning
	for _, way := range []podLevelWay{byContainer, asPool, ignored} {
		if p = asked(pod, way); len(p.Obstacles) == 0 {
			break
		}
	}
	p.Doubt = doubt
	return p
}

// asked gives each container the CPUs that a static CPU manager would, and explains those that get none.
func asked(pod *v1.Pod, way podLevelWay) Pinning {
	p := Pinning{QoS: qos.GetPodQOS(pod)}
	containers := containersOf(pod, func(*v1.Container) bool { return false })
	var pool *budget
	if seen := NewResident(pod); seen != nil && seen.podLevel != nil && way != ignored {
		containers, pool = seen.podLevel.Containers, seen.podLevel.budget
	} else if seen != nil {
		containers = seen.Containers
	}
	specs := slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers)
	for i, c := range containers {
		alone := &v1.Pod{Spec: v1.PodSpec{Containers: specs[i : i+1]}}
		g := Grant{Name: c.Name, Role: c.Role, QoS: qos.ComputePodQOS(alone), CPUs: c.CPUs, Lots: lotsOf(&specs[i])}
		g.Works = c.Role != Init && (len(g.Lots) > 1 || specs[i].Resources.Requests.Cpu().CmpInt64(1) >= 0)
		p.Grants = append(p.Grants, g)
	}
	if !slices.ContainsFunc(p.Grants, func(g Grant) bool { return g.Works }) {
		for i := range p.Grants {
			p.Grants[i].Works = p.Grants[i].Role == App
		}
	}
	if way == asPool && pool != nil && p.QoS == v1.PodQOSGuaranteed {
		p.divide(pool, pod.Spec.Resources.Requests.Cpu())
	} else if slices.ContainsFunc(p.Grants, func(g Grant) bool { return g.Works && g.CPUs == 0 }) {
		p.explainSharing(pod, specs, way)
	}
	return p
}

// lotsOf always has memory, and has it first.
func lotsOf(c *v1.Container) []Lot {
	var others []v1.ResourceName
	for name, limit := range c.Resources.Limits {
		if !limit.IsZero() && (v1helper.IsHugePageResourceName(name) || !v1helper.IsNativeResource(name)) {
			others = append(others, name)
		}
	}
	lots := []Lot{{Resource: v1.ResourceMemory}}
	for _, name := range slices.Sorted(slices.Values(others)) {
		lots = append(lots, Lot{Resource: name})
	}
	return lots
}

// explainSharing lists all that must change, so that one edit of the pod will do.
func (p *Pinning) explainSharing(pod *v1.Pod, specs []v1.Container, way podLevelWay) {
	podLevel := resourcehelper.IsPodLevelResourcesSet(pod)
	heeded := podLevel && way != ignored && p.QoS == v1.PodQOSGuaranteed
	if podLevel && !heeded {
		p.Obstacles = append(p.Obstacles, Obstacle{Hindrance: PodLevelResources})
	}
	for i, g := range p.Grants {
		if podLevel && !g.Works {
			continue // The pod's own resources decide its class.
		}
		requests, limits := specs[i].Resources.Requests, specs[i].Resources.Limits
		unlimited, unequal := Obstacle{Hindrance: NoLimit}, Obstacle{Hindrance: RequestBelowLimit}
		for _, name := range []v1.ResourceName{v1.ResourceCPU, v1.ResourceMemory} {
			if limit := limits[name]; limit.IsZero() {
				unlimited.Resources = append(unlimited.Resources, name)
			} else if !limit.Equal(requests[name]) {
				unequal.Resources = append(unequal.Resources, name)
			}
		}
		fraction := Obstacle{Hindrance: FractionalCPU, Request: requests.Cpu().String()}
		if g.Works && !whole(*requests.Cpu()) {
			fraction.Resources = []v1.ResourceName{v1.ResourceCPU}
		}
		for _, o := range []Obstacle{unlimited, unequal, fraction} {
			if o.Container, o.Role, o.PodLevel = g.Name, g.Role, heeded; len(o.Resources) > 0 {
				p.Obstacles = append(p.Obstacles, o)
			}
		}
	}
}

// pinning adds what the kubelet's settings tell, before any zone is looked at.
func (n *Node) pinning(pod *v1.Pod) Pinning {
	if n.doubt != "" {
		return PinningAsked(pod, n.doubt)
	}
	p := asked(pod, n.podLevelWay())
	hinder := func(h Hindrance, applies bool) {
		if applies {
			p.Obstacles = append(p.Obstacles, Obstacle{Hindrance: h})
		}
	}
	hinder(CPUPolicy, !n.staticCPUs)
	hinder(TopologyPolicy, !n.hasOneZone() && n.policy == policyNone)
	// The kernel takes ordinary memory from the zone that a process runs in. Another pod may have that zone's hugepages.
	hinder(MemoryPolicy, !n.hasOneZone() && !n.staticMemory && slices.ContainsFunc(p.Grants, func(g Grant) bool { return g.Works && g.mapsPages() }))
	if !n.staticCPUs {
		for i := range p.Grants {
			p.Grants[i].CPUs, p.Grants[i].Pooled = 0, false
		}
	}
	return p
}

// conclude adds the obstacles that show in the grants.
func (n *Node) conclude(p *Pinning, pod *v1.Pod) {
	explained := len(p.Obstacles) > 0
	for i := range p.Grants {
		g := &p.Grants[i]
		if n.hasOneZone() {
			for j := range g.Lots {
				g.Lots[j].Zones = 1 << n.ids[0]
			}
		}
		switch {
		case g.Works && g.CPUs == 0 && !explained:
			p.Obstacles = append(p.Obstacles, Obstacle{Hindrance: NotGranted, Container: g.Name, Role: g.Role})
		case !g.split() || n.policy == policyNone:
		case !g.Inexact:
			p.Obstacles = append(p.Obstacles, Obstacle{Hindrance: SplitOverZones, Container: g.Name, Role: g.Role})
		case n.policy != singleZone:
			p.Doubt = DoubtOwner
		}
	}
	if p.Pinned() && !n.hasOneZone() {
		p.Unaligned = unalignedOf(pod, p.Grants)
	}
}
