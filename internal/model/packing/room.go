package packing

import (
	"slices"
	"unique"

	v1 "k8s.io/api/core/v1"
	v1helper "k8s.io/kubernetes/pkg/apis/core/v1/helper"

	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/model/numa"
	"headroom.internal/headroom/internal/model/zoneset"
)

// Room is what a node's zones have left, in a form that is quick to read for pod after pod. It is zero if that is not known.
type Room struct {
	resources []resource
	// amounts has each resource of the first zone, then each of the second, and so on.
	amounts    []amount
	zones      int
	neighbours zoneset.Amounts[int16]
	unmanaged  bool
	distance   int64
	// doubtful tells that the model is in doubt about every pod on this node.
	doubtful bool
}

type amount struct{ free, allocatable int64 }

func (a amount) plus(b amount) amount { return amount{a.free + b.free, a.allocatable + b.allocatable} }

type resource struct {
	name   unique.Handle[v1.ResourceName]
	onNode amount
	// servesDevices marks CPUs and memory, without which a device is of no use.
	device, servesDevices bool
}

// RoomOf counts the pods that are on their way to the node.
func RoomOf(node *admission.Node) Room {
	zones := node.Zones()
	if zones == nil || admission.Exempt(node.Object()) {
		return Room{}
	}
	outlook := zones.Outlook()
	r := newRoom(outlook.Zones)
	r.neighbours, r.unmanaged, r.distance = outlook.Neighbours, outlook.Unmanaged, outlook.Distance
	r.doubtful = zones.Doubt() != ""
	return r
}

// newRoom relies on every zone listing the same resources, in the same order.
func newRoom(zones []numa.ZoneUsage) Room {
	if len(zones) == 0 {
		return Room{}
	}
	r := Room{zones: len(zones), resources: make([]resource, len(zones[0].Resources))}
	r.amounts = make([]amount, 0, len(zones)*len(r.resources))
	for i, usage := range zones[0].Resources {
		r.resources[i] = resource{
			name: unique.Make(usage.Name), device: !v1helper.IsNativeResource(usage.Name),
			servesDevices: usage.Name == v1.ResourceCPU || usage.Name == v1.ResourceMemory,
		}
	}
	for _, zone := range zones {
		for i, usage := range zone.Resources {
			has := amount{usage.Free, usage.Allocatable}
			r.amounts, r.resources[i].onNode = append(r.amounts, has), r.resources[i].onNode.plus(has)
		}
	}
	return r
}

func (r *Room) zone(place int) []amount {
	return r.amounts[place*len(r.resources):][:len(r.resources)]
}

// in adds up the zones in some places.
func (r *Room) in(places zoneset.Set) []amount {
	if places.Width() == 1 {
		return r.zone(places.First())
	}
	total := make([]amount, len(r.resources))
	for place := range places.Zones() {
		for i, has := range r.zone(place) {
			total[i] = total[i].plus(has)
		}
	}
	return total
}

// need is an amount that a pod asks of a kubelet's resource managers.
type need struct {
	name   unique.Handle[v1.ResourceName]
	amount int64
}

func needsOf(total numa.Container) []need {
	needs := []need{{unique.Make(v1.ResourceCPU), 1000 * int64(total.CPUs)}}
	for _, asked := range slices.Concat(total.Memory, total.Devices) {
		needs = append(needs, need{unique.Make(asked.Resource), asked.Value})
	}
	return needs
}

// estimate is the fit that a pod has if it goes to the first zone with enough of everything, as nearly all pods do.
// It is no verdict, and serves only to pass over nodes that would not be chosen. It reports false if no one zone has enough.
func (r *Room) estimate(needs []need) (f Fit, found bool) {
	taken, takes := make([]int64, 0, 8), false
	for i := range r.resources {
		taken = append(taken, 0)
		for _, n := range needs {
			if n.name == r.resources[i].name && n.amount > 0 {
				taken[i], takes = n.amount, true
			}
		}
	}
	if !takes {
		return Fit{}, true
	}
	if r.unmanaged {
		all := zoneset.Set(1<<r.zones - 1)
		f = Fit{distance: r.distance, neighbours: int(r.neighbours.In(all))}
		f.weigh(r.resources, all, numa.Unmanaged, r.in(all), taken)
		return f, true
	}
	for place := range r.zones {
		if had := r.zone(place); slices.EqualFunc(had, taken, func(has amount, wanted int64) bool { return has.free >= wanted }) {
			f = Fit{neighbours: int(r.neighbours[place])}
			f.weigh(r.resources, 1<<place, numa.Aligned, had, taken)
			return f, true
		}
	}
	return Fit{}, false
}
