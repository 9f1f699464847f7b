// Package vacancy measures how much of a node's free room a new pod could really get. It asks the one decision about
// made-up pods, so it follows every policy that the decision knows.
package vacancy

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"
	v1helper "k8s.io/kubernetes/pkg/apis/core/v1/helper"

	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/model/refusal"
	"headroom.internal/headroom/internal/model/resources"
	"headroom.internal/headroom/internal/model/zoneset"
)

const (
	// MostResources is how many of a node's resources are measured.
	MostResources = 32
	// mostProbes bounds the pods that are tried in order to find one amount.
	mostProbes = 12
	// core and leastMemory are what a pod is taken to need beside the resource that is measured.
	core, leastMemory = 1000, 128 << 20
)

// Room is what one node has left of one resource, in millicores, bytes or devices.
type Room struct {
	Resource          v1.ResourceName
	Allocatable, Free int64
	// Pieces are the largest amount that one pod could get and, for devices, that of the next such pod, and so on.
	Pieces []int64
}

// Largest is the most that one pod could get.
func (r Room) Largest() int64 {
	if len(r.Pieces) == 0 {
		return 0
	}
	return r.Pieces[0]
}

// Unusable is how many free devices would be left over if pods of that many each took all they could.
func (r Room) Unusable(podSize int64) int64 {
	left := r.Free
	for _, piece := range r.Pieces {
		left -= piece - piece%podSize
	}
	return left
}

// Of measures a node's CPUs, memory, hugepages and devices.
func Of(node *admission.Node) (rooms []Room) {
	for _, name := range resources.FromList(node.Object().Status.Allocatable).Names() {
		allocatable, _ := node.Allocatable(name)
		device := v1helper.IsExtendedResourceName(name)
		if allocatable <= 0 || !device && name != v1.ResourceCPU && name != v1.ResourceMemory && !v1helper.IsHugePageResourceName(name) {
			continue
		}
		room := Room{Resource: name, Allocatable: allocatable, Free: node.Usable(name)}
		for rest, left := node, room.Free; len(room.Pieces) < zoneset.MaxZones; {
			pod, amount := largest(rest, name, left)
			if amount == 0 {
				break
			}
			if room.Pieces, left = append(room.Pieces, amount), left-amount; !device || left == 0 {
				break
			}
			pod.UID = types.UID(fmt.Sprint("probe-", len(room.Pieces)))
			rest = admission.NewNode(rest.Object(), append(slices.Clip(rest.Pods()), pod), rest.KnowledgeAfter(pod))
		}
		if rooms = append(rooms, room); len(rooms) == MostResources {
			break
		}
	}
	return rooms
}

// largest starts from all that is free, and lets each refusal say what to ask for next. It returns no pod if none fits.
func largest(node *admission.Node, name v1.ResourceName, free int64) (*v1.Pod, int64) {
	asks, step := resources.Amounts{v1.ResourceCPU: core, v1.ResourceMemory: leastMemory}, int64(1)
	if name == v1.ResourceCPU {
		step = core
	}
	asks[name] = free - free%step
	for probes, exclusive := 0, true; probes < mostProbes && asks[name] > 0; probes++ {
		pod := probe(asks, exclusive)
		prepared := admission.NewPod(pod)
		d := admission.Decide(prepared, node, admission.Policy{})
		r := d.First()
		switch {
		case d.Outcome != admission.Refuse:
			short := node.Unmappable(prepared, name)
			if short == 0 {
				return pod, asks[name]
			}
			// A smaller pod may go to another zone, of which the host has taken less.
			asks[name] = max(asks[name]-short, nextZoneDown(node, name, asks[name]))
		case r.Cause == refusal.PartialCore && name == v1.ResourceCPU:
			step = r.Free
			asks[name] -= asks[name] % step
		case r.Cause == refusal.PartialCore:
			asks[v1.ResourceCPU] = r.Free
		case r.Cause == refusal.ZoneSpan && exclusive && v1helper.IsExtendedResourceName(name):
			exclusive = false // A pod that spans zones with its devices needs more than one core to do so with its CPUs.
		case r.Resource == name && r.Free < asks[name]:
			asks[name] = r.Free - r.Free%step
		case r.Cause == refusal.ZoneMismatch, r.Cause == refusal.ZoneSpan, r.Cause == refusal.MemoryGroup:
			asks[name] = nextZoneDown(node, name, asks[name])
			asks[name] -= asks[name] % step
		default:
			return nil, 0
		}
	}
	return nil, 0
}

// nextZoneDown is the most that a zone has free, of the amounts below one that was refused.
func nextZoneDown(node *admission.Node, name v1.ResourceName, refused int64) (next int64) {
	for _, zone := range node.Zones().Zones() {
		for _, r := range zone.Resources {
			if r.Name == name && r.Free < refused {
				next = max(next, r.Free)
			}
		}
	}
	return next
}

// probe tolerates every taint, as the pods for which a tainted node is kept do.
func probe(asks resources.Amounts, exclusive bool) *v1.Pod {
	requests, limits := v1.ResourceList{}, v1.ResourceList{}
	for name, amount := range asks {
		if requests[name] = *resource.NewQuantity(amount, resource.DecimalSI); name == v1.ResourceCPU {
			requests[name] = *resource.NewMilliQuantity(amount, resource.DecimalSI)
		}
		if exclusive || name != v1.ResourceCPU {
			limits[name] = requests[name]
		}
	}
	return &v1.Pod{Spec: v1.PodSpec{
		Containers:  []v1.Container{{Name: "probe", Resources: v1.ResourceRequirements{Requests: requests, Limits: limits}}},
		Tolerations: []v1.Toleration{{Operator: v1.TolerationOpExists}},
	}}
}
