package nrt

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	v1 "k8s.io/api/core/v1"
	kubeletconfig "k8s.io/kubernetes/pkg/kubelet/apis/config"

	"headroom.internal/headroom/internal/model/numa"
	"headroom.internal/headroom/internal/model/refusal"
	"headroom.internal/headroom/pkg/apis/nodefacts/v1alpha1"
)

// maxUnits bounds the CPUs or devices of a zone for which a machine is made up.
const maxUnits = 1 << 12

// consultModels asks the exact model about the plainest machine that the report allows. It knows the
// kubelet's own choice of zones, and every order of the pods in flight. Its refusal is proof only where
// nothing that the report hides could matter; beside unreported pods it is a reason to wait.
func (v *View) consultModels(pod *numa.Pod) (refusal.Refusal, bool) {
	r := v.report
	if !v.wary && (!v.exact || !r.hangsOnChoice(pod)) {
		return refusal.Refusal{}, false
	}
	for _, model := range v.models() {
		verdict := model.Admit(pod)
		if len(verdict.Refusals) == 0 {
			continue
		}
		why := verdict.Refusals[0]
		if why.Resource != "" && r.poolOf(why.Resource) < 0 {
			continue
		}
		if v.wary {
			why = refusal.Refusal{Cause: refusal.InFlight, Reason: refusal.ReasonTopologyAffinity}
		}
		why.Source = refusal.Topology
		return why, true
	}
	return refusal.Refusal{}, false
}

// hidesNothing tells whether the sums are all there is to know: no init container
// holds anything unseen, and no memory spans zones.
func (r *reading) hidesNothing(d *drift, residents []*resident) bool {
	var counted amounts
	for _, p := range residents {
		if p.asks == nil {
			continue
		}
		counted.hold(r, p.asks)
		if gross, _ := r.gross(p.asks); gross != p.held {
			return false
		}
	}
	return r.inSingleZones(d.stayed) && counted == r.usedTotals()
}

// hangsOnChoice tells whether the zone that one container gets can fail the next, and the sums decide that zone.
// They do not if a resource is unlisted, or if it matters which very CPUs or devices a container gets.
func (r *reading) hangsOnChoice(pod *numa.Pod) bool {
	if r.podScope || len(pod.Containers) == 1 {
		return false
	}
	unlisted := func(a numa.Amount) bool { return r.poolOf(a.Resource) < 0 }
	withCPUs, withDevices, reusesCPUs := 0, 0, false
	for i := range pod.Containers {
		c := &pod.Containers[i]
		if c.CPUs > 0 && r.poolOf(v1.ResourceCPU) < 0 || slices.ContainsFunc(c.Memory, unlisted) || slices.ContainsFunc(c.Devices, unlisted) {
			return false
		}
		withCPUs += min(c.CPUs, 1)
		withDevices += min(len(c.Devices), 1)
		reusesCPUs = reusesCPUs || c.Role == numa.Init && c.CPUs > 0
	}
	var buffer [3]claim
	narrow := !slices.ContainsFunc(r.claims(buffer[:0], pod), func(c claim) bool { return c.widest != 1 })
	return narrow && withDevices <= 1 && (!reusesCPUs || withCPUs <= 2)
}

// models leaves out a machine that the exact model cannot take, which then holds no pod.
func (r *reading) models(rooms []room, inFlight []*v1.Pod) []*numa.View {
	var models []*numa.View
	for i := range r.pools {
		if p := &r.pools[i]; p.manager != memoryManager && slices.Max(p.extent[:]) > maxUnits {
			return nil
		}
	}
	for _, free := range rooms {
		if node, err := numa.FromFacts(r.machine(free)); err == nil {
			models = append(models, node.With(inFlight))
		}
	}
	return models
}

// The two pods of a made-up machine.
const (
	staying = iota
	departed
)

// machine makes up the facts of a node without SMT. A static pod holds all that is not free, and
// another pod, which no view has, holds what was freed: pods in flight may have come before it left.
func (r *reading) machine(free room) *v1alpha1.NodeFactsSpec {
	const holder = "reported"
	spec := &v1alpha1.NodeFactsSpec{
		Kubelet: v1alpha1.KubeletSettings{
			TopologyManagerPolicy: kubeletconfig.RestrictedTopologyManagerPolicy,
			TopologyManagerScope:  kubeletconfig.ContainerTopologyManagerScope,
			CPUManagerPolicy:      "none",
			MemoryManagerPolicy:   "None",
			PodLevelResources:     true,
		},
		Pods:       []v1alpha1.PodHolding{staying: {UID: holder}, departed: {UID: "departed"}},
		StaticPods: []v1alpha1.StaticPod{{UID: holder, Name: holder}},
	}
	if r.singleZone {
		spec.Kubelet.TopologyManagerPolicy = kubeletconfig.SingleNumaNodeTopologyManagerPolicy
	}
	if r.podScope {
		spec.Kubelet.TopologyManagerScope = kubeletconfig.PodTopologyManagerScope
	}
	for _, id := range r.zones {
		zone := v1alpha1.Zone{ID: int32(id)}
		if r.poolOf(v1.ResourceMemory) < 0 { // exporters are often told to list hugepages alone
			zone.Memory = []v1alpha1.ZoneMemory{{Resource: v1.ResourceMemory, Total: maxAmount, Allocatable: maxAmount}}
		}
		spec.Zones = append(spec.Zones, zone)
	}
	for i := range r.pools {
		switch p := &r.pools[i]; p.manager {
		case cpuManager:
			p.makeUpCPUs(spec, &free[i])
		case memoryManager:
			p.makeUpMemory(spec, &free[i])
		case deviceManager:
			p.makeUpDevices(spec, &free[i])
		}
	}
	return spec
}

func (p *pool) makeUpCPUs(spec *v1alpha1.NodeFactsSpec, free *perZone) {
	var reserved, held, freed []string
	id := 0
	for z := range spec.Zones {
		for n := range p.extent[z] {
			cpu := strconv.Itoa(id)
			id++
			spec.Zones[z].Cores = append(spec.Zones[z].Cores, v1alpha1.Core{CPUs: cpu, Socket: int32(z)})
			switch {
			case n >= p.allocatable[z]:
				reserved = append(reserved, cpu)
			case n >= free[z]:
				held = append(held, cpu)
			case n >= p.available[z]:
				freed = append(freed, cpu)
			}
		}
	}
	spec.Kubelet.CPUManagerPolicy, spec.Kubelet.ReservedCPUs = "static", strings.Join(reserved, ",")
	spec.Pods[staying].CPUs, spec.Pods[departed].CPUs = strings.Join(held, ","), strings.Join(freed, ",")
}

// holdings divides what is used of a zone between the two pods.
func (p *pool) holdings(z int, free *perZone) [2]int64 {
	return [2]int64{staying: p.allocatable[z] - free[z], departed: free[z] - p.available[z]}
}

func (p *pool) makeUpMemory(spec *v1alpha1.NodeFactsSpec, free *perZone) {
	spec.Kubelet.MemoryManagerPolicy = "Static"
	for z := range spec.Zones {
		zone := &spec.Zones[z]
		zone.Memory = append(zone.Memory, v1alpha1.ZoneMemory{Resource: p.name, Total: p.allocatable[z], Allocatable: p.allocatable[z]})
		for pod, held := range p.holdings(z, free) {
			if held > 0 {
				spec.Pods[pod].Memory = append(spec.Pods[pod].Memory, v1alpha1.MemoryBlock{
					Container: fmt.Sprint("zone-", z), Resource: p.name, Zones: []int32{zone.ID}, Bytes: held,
				})
			}
		}
	}
}

func (p *pool) makeUpDevices(spec *v1alpha1.NodeFactsSpec, free *perZone) {
	devices := v1alpha1.DevicePool{Resource: p.name}
	for z, zone := range spec.Zones {
		in := []int32{zone.ID}
		if p.allocatable[z] > 0 {
			devices.Groups = append(devices.Groups, v1alpha1.DeviceGroup{Zones: in, Healthy: int32(p.allocatable[z])})
		}
		for pod, held := range p.holdings(z, free) {
			if held > 0 {
				spec.Pods[pod].Devices = append(spec.Pods[pod].Devices, v1alpha1.HeldDevices{Resource: p.name, Zones: in, Healthy: int32(held)})
			}
		}
	}
	spec.Devices = append(spec.Devices, devices)
}
