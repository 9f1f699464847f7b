package packing

import (
	"cmp"
	"math"
	"math/bits"

	v1 "k8s.io/api/core/v1"
	v1helper "k8s.io/kubernetes/pkg/apis/core/v1/helper"

	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/model/numa"
	configv1 "headroom.internal/headroom/pkg/apis/config/v1"
)

// Fit sums up a pod's landing on one node. It is zero if that is not known, or if the pod takes nothing aligned there.
type Fit struct {
	// zones counts the zones that the pod takes from, and position is how many zones of the node come before them.
	zones, position  int
	split, unaligned bool
	distance         int64
	// stranded is how many free devices the pod leaves without enough CPUs or memory beside them.
	stranded int64
	// zoneRoom and nodeRoom are what the chosen zones, and all zones, have left, in multiples of the pod.
	zoneRoom, nodeRoom float64
	// hostRoom is zoneRoom without the devices.
	hostRoom   float64
	neighbours int
	// firstOnNode tells that the node is wholly free of the resource that limits the pod.
	firstOnNode bool
	// lacksPages tells that the host has taken hugepages which the pod would need from its zones.
	lacksPages bool
}

func (f *Fit) known() bool { return f.zones > 0 }

// Of sums up the decision of a node that admits a pod.
func Of(decision admission.Decision, node *admission.Node) Fit {
	landing := decision.Placement.Landing()
	if landing.Zones == 0 {
		return Fit{}
	}
	f := Fit{
		zones: bits.OnesCount64(landing.Zones), split: landing.Alignment == numa.Split, distance: landing.Distance,
		neighbours: landing.Neighbours, zoneRoom: math.Inf(1), nodeRoom: math.Inf(1), hostRoom: math.Inf(1),
	}
	if f.unaligned = f.zones > 1 && landing.Alignment != numa.Aligned; f.zones == 1 {
		f.distance = 0 // One zone is as near as can be, also where no distance is reported.
	}
	for landing.Zones&(1<<landing.After[f.position].ID) == 0 {
		f.position++
	}
	before, after := sum(landing.Before, landing.Zones), sum(landing.After, landing.Zones)
	nodeBefore := sum(landing.Before, math.MaxUint64)
	takesDevices := false
	for i, resource := range after {
		taken := before[i].Free - resource.Free
		if taken <= 0 {
			continue
		}
		f.lacksPages = f.lacksPages || resource.Free < node.TakenByHost(resource.Name, landing.Zones)
		each := float64(taken)
		if isDevice(resource.Name) {
			takesDevices = true
		} else {
			f.hostRoom = min(f.hostRoom, float64(resource.Free)/each)
			each *= leastShare // Devices cost the most, so anything else decides only where it is much scarcer.
		}
		f.zoneRoom = min(f.zoneRoom, float64(resource.Free)/each)
		if room := float64(nodeBefore[i].Free-taken) / each; room < f.nodeRoom {
			f.nodeRoom, f.firstOnNode = room, nodeBefore[i].Free == nodeBefore[i].Allocatable
		}
	}
	// Where nothing is aligned, packing CPUs gains nothing. Packing devices still keeps whole nodes free.
	if landing.Alignment == numa.Unmanaged && !takesDevices {
		return Fit{}
	}
	f.stranded = max(0, stranded(after)-stranded(before))
	return f
}

// sum adds up some zones. Every zone of a node lists the same resources, in the same order.
func sum(all []numa.ZoneUsage, zones uint64) []numa.ResourceUsage {
	total := make([]numa.ResourceUsage, len(all[0].Resources))
	for _, zone := range all {
		if zones&(1<<zone.ID) == 0 {
			continue
		}
		for i, resource := range zone.Resources {
			total[i] = numa.ResourceUsage{Name: resource.Name, Allocatable: total[i].Allocatable + resource.Allocatable, Free: total[i].Free + resource.Free}
		}
	}
	return total
}

func isDevice(name v1.ResourceName) bool { return !v1helper.IsNativeResource(name) }

// leastShare is the part of its even share of a zone's CPUs and memory that a device needs to be of use.
const leastShare = 0.25

// stranded counts the free devices for which too few CPUs, or too little memory, are left.
func stranded(zone []numa.ResourceUsage) (count int64) {
	scarcest := 1.0
	for _, resource := range zone {
		if (resource.Name == v1.ResourceCPU || resource.Name == v1.ResourceMemory) && resource.Allocatable > 0 {
			scarcest = min(scarcest, float64(resource.Free)/float64(resource.Allocatable))
		}
	}
	for _, resource := range zone {
		if isDevice(resource.Name) {
			count += max(0, resource.Free-int64(scarcest/leastShare*float64(resource.Allocatable)))
		}
	}
	return count
}

// compare is negative if a is the better of two known fits. The package comment gives the reason for each step.
func compare(strategy configv1.Strategy, a, b *Fit) int {
	if order := cmp.Or(
		falseFirst(a.unaligned, b.unaligned), cmp.Compare(a.zones, b.zones), cmp.Compare(a.distance, b.distance), cmp.Compare(a.stranded, b.stranded),
	); order != 0 {
		return order
	}
	if strategy == configv1.Spread {
		return cmp.Or(cmp.Compare(b.zoneRoom, a.zoneRoom), cmp.Compare(b.nodeRoom, a.nodeRoom))
	}
	return cmp.Or(
		cmp.Compare(a.zoneRoom, b.zoneRoom),
		// A zone with few pods is the likeliest to become free by itself, so it is left alone.
		cmp.Compare(b.neighbours, a.neighbours),
		falseFirst(a.firstOnNode, b.firstOnNode),
		// The kubelet takes the first zone that fits, so room in a later zone cannot be reached while an earlier one is free.
		cmp.Compare(a.position, b.position),
		cmp.Compare(a.nodeRoom, b.nodeRoom),
		// Left to the stock scores, a tie would go to the largest machine, which the largest pods need.
		cmp.Compare(a.hostRoom, b.hostRoom),
	)
}

func falseFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	}
	return 1
}
