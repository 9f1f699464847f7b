package packing

import (
	"cmp"
	"math"

	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/model/numa"
	"headroom.internal/headroom/internal/model/zoneset"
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
	// doubtful tells that the node has zones, and that the model cannot tell whether they would take the pod.
	doubtful bool
}

func (f *Fit) known() bool { return f.zones > 0 }

// Of sums up the decision of a node that admits a pod.
func Of(decision admission.Decision, node *admission.Node) Fit {
	landing := decision.Placement.Landing()
	if landing.Zones == 0 {
		return Fit{doubtful: decision.Doubt != ""}
	}
	before, after := newRoom(landing.Before), newRoom(landing.After)
	var places zoneset.Set
	for z, zone := range landing.Before {
		if landing.Zones&(1<<zone.ID) != 0 {
			places |= 1 << z
		}
	}
	had, left := before.in(places), after.in(places)
	taken, lacksPages := make([]int64, len(had)), false
	for i, r := range before.resources {
		taken[i] = had[i].free - left[i].free
		lacksPages = lacksPages || taken[i] > 0 && left[i].free < node.TakenByHost(r.name.Value(), landing.Zones)
	}
	f := Fit{distance: landing.Distance, neighbours: landing.Neighbours, lacksPages: lacksPages}
	f.weigh(before.resources, places, landing.Alignment, had, taken)
	return f
}

// weigh completes the fit of a pod that takes something from the zones in the given places, which together had some amounts.
func (f *Fit) weigh(resources []resource, places zoneset.Set, alignment numa.Alignment, had []amount, taken []int64) {
	f.zones, f.position, f.split = places.Width(), places.First(), alignment == numa.Split
	if f.unaligned = f.zones > 1 && alignment != numa.Aligned; f.zones == 1 {
		f.distance = 0 // One zone is as near as can be, also where no distance is reported.
	}
	f.zoneRoom, f.nodeRoom, f.hostRoom = math.Inf(1), math.Inf(1), math.Inf(1)
	takesDevices := false
	for i := range resources {
		if taken[i] <= 0 {
			continue
		}
		r, each, left := &resources[i], float64(taken[i]), float64(had[i].free-taken[i])
		if r.device {
			takesDevices = true
		} else {
			f.hostRoom = min(f.hostRoom, left/each)
			each *= leastShare // Devices cost the most, so anything else decides only where it is much scarcer.
		}
		f.zoneRoom = min(f.zoneRoom, left/each)
		if room := float64(r.onNode.free-taken[i]) / each; room < f.nodeRoom {
			f.nodeRoom, f.firstOnNode = room, r.onNode.free == r.onNode.allocatable
		}
	}
	// Where nothing is aligned, packing CPUs gains nothing. Packing devices still keeps whole nodes free.
	if alignment == numa.Unmanaged && !takesDevices {
		*f = Fit{}
		return
	}
	f.stranded = max(0, stranded(resources, had, func(i int) int64 { return taken[i] })-stranded(resources, had, func(int) int64 { return 0 }))
}

// leastShare is the part of its even share of a zone's CPUs and memory that a device needs to be of use.
const leastShare = 0.25

// stranded counts the free devices for which too few CPUs, or too little memory, are left.
func stranded(resources []resource, had []amount, taken func(resource int) int64) (count int64) {
	scarcest := 1.0
	for i := range resources {
		if resources[i].servesDevices && had[i].allocatable > 0 {
			scarcest = min(scarcest, float64(had[i].free-taken(i))/float64(had[i].allocatable))
		}
	}
	for i := range resources {
		if resources[i].device {
			count += max(0, had[i].free-taken(i)-int64(scarcest/leastShare*float64(had[i].allocatable)))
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
