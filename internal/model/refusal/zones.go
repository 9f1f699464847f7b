package refusal

import (
	"fmt"
	"math/bits"
	"strconv"
	"strings"

	v1 "k8s.io/api/core/v1"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/model/zoneset"
)

// Causes that lie in the kubelet's topology, CPU, memory and device managers.
const (
	// ZoneShortage: no set of as many zones as the policy allows has enough of Resource. Zones come closest.
	ZoneShortage Cause = "ZoneShortage"
	// ZoneMismatch: Resource is free, but not in the zones that suit Subject. Of those, Zones come closest, if room is the cause.
	ZoneMismatch Cause = "ZoneMismatch"
	// ZoneSpan: Resource must take as many zones as Zones has, and Subject another number, which is in Found.
	ZoneSpan Cause = "ZoneSpan"
	// ZoneTied: what an init container took of Resource ties the container to Zones, which have too little.
	ZoneTied Cause = "ZoneTied"
	// MemoryGroup: the memory is free, but in zones that other pods' memory has grouped in another way.
	MemoryGroup Cause = "MemoryGroup"
	// PinnedMemory: all zones together have too little of Resource left to pin.
	PinnedMemory Cause = "PinnedMemory"
	// FractionalMemory: the request for Resource is no whole number of bytes.
	FractionalMemory Cause = "FractionalMemory"
	// PageSize: the machine has no hugepages of the size that Resource names.
	PageSize Cause = "PageSize"
	// ExclusiveCPUs: the node has too few CPUs left to hand out.
	ExclusiveCPUs Cause = "ExclusiveCPUs"
	// PartialCore: Needed is no multiple of the threads of a core, which are in Free.
	PartialCore Cause = "PartialCore"
	// WholeCores: too few CPUs are free outside the cores that hold a reserved CPU.
	WholeCores Cause = "WholeCores"
	// SharedPool: containers with Resource of their own use up the pod-level request, and others need a share.
	SharedPool Cause = "SharedPool"
	// DeviceShortage: the node has too few healthy devices of Resource free.
	DeviceShortage Cause = "DeviceShortage"
	// NoHealthyDevice: no device of Resource is healthy, which fails even a limit of zero.
	NoHealthyDevice Cause = "NoHealthyDevice"
	// NotAligned: the pod asks for alignment, which the node cannot promise to any pod. Found says why.
	NotAligned Cause = "NotAligned"
	// UnknownPolicy: the pod's annotation asks for the policy in Subject, which does not exist.
	UnknownPolicy Cause = "UnknownPolicy"
	// InFlight: the pod fits, but not in every order in which the kubelet may admit the pods on their way to it.
	InFlight Cause = "InFlight"
)

// The values of status.reason with which those managers reject a pod.
const (
	ReasonTopologyAffinity = "TopologyAffinityError"
	ReasonSMTAlignment     = "SMTAlignmentError"
	ReasonEmptySharedPool  = "EmptyPodSharedPoolError"
	ReasonUnexpected       = "UnexpectedAdmissionError"
)

var zoneWordings = map[Cause]wording{
	ZoneShortage: {
		"node(s) had no NUMA zone with enough room",
		func(r Refusal, node string) string {
			return fmt.Sprintf("%s in %s; the most free is %s", r.needs(), zoneCount(r.Zones), r.freeIn(node))
		},
		"lower the request, free that much in a zone or add a node",
	},
	ZoneMismatch: {
		"node(s) could not line the resources up in the same NUMA zones",
		func(r Refusal, node string) string {
			if r.Zones == 0 {
				return fmt.Sprintf("%s in the same NUMA zones as its %s, and no zones of %s suit both", r.needs(), r.Subject, node)
			}
			return fmt.Sprintf("%s in the same NUMA zones as its %s; the most free there is %s", r.needs(), r.Subject, r.freeIn(node))
		},
		"lower a request, free both in one zone or add a node",
	},
	ZoneSpan: {
		"node(s) would spread the resources over unequal numbers of NUMA zones",
		func(r Refusal, node string) string {
			return fmt.Sprintf("%s, which takes %s of %s, while its %s takes %s; the restricted policy wants the same zones for both",
				r.needs(), zoneCount(r.Zones), node, r.Subject, r.Found)
		},
		"size the requests to take the same number of zones",
	},
	ZoneTied: {
		"node(s) had too little room in the NUMA zone of an init container",
		func(r Refusal, node string) string {
			return fmt.Sprintf("%s in the NUMA zone that an init container ties it to; the most free is %s", r.needs(), r.freeIn(node))
		},
		"have the init container ask for as much, or for no whole CPU or device",
	},
	MemoryGroup: {
		"node(s) had their free memory in NUMA zones that are grouped otherwise",
		func(r Refusal, node string) string {
			return fmt.Sprintf("%s in %s; %s could hold it, but memory that is already pinned groups them in another way",
				r.needs(), zoneCount(r.Zones), Place(r.Zones, node))
		},
		"keep pods whose memory spans zones apart from those that fit in one",
	},
	PinnedMemory: {
		"node(s) had too little memory left in their NUMA zones",
		func(r Refusal, node string) string {
			return fmt.Sprintf("%s pinned to NUMA zones; the most free is %s", r.needs(), r.freeIn(node))
		},
		"lower the request, free that much or add a node",
	},
	FractionalMemory: {
		"node(s) pin memory only in whole bytes",
		func(r Refusal, node string) string {
			return fmt.Sprintf("%sasks for %s that is no whole number of bytes, which %s cannot pin to a NUMA zone", r.who(), r.Resource, node)
		},
		"write the request in whole Mi",
	},
	PageSize: {
		"node(s) lack a hugepage size",
		func(r Refusal, node string) string {
			return fmt.Sprintf("%snames %s, a page size that no NUMA zone of %s has", r.who(), r.Resource, node)
		},
		"drop that request, even if it is zero, or add such a node",
	},
	ExclusiveCPUs: {
		"node(s) had too few exclusive CPUs left",
		func(r Refusal, node string) string {
			return fmt.Sprintf("%s; the most free is %s", r.needs(), r.freeIn(node))
		},
		"lower the request, free that many or add a node",
	},
	PartialCore: {
		"node(s) hand out only whole cores",
		func(r Refusal, node string) string {
			return fmt.Sprintf("%s, but %s hands out only whole cores of %s SMT threads", r.needs(), node, Amount(r.Resource, r.Free))
		},
		"ask for a multiple of the threads of a core",
	},
	WholeCores: {
		"node(s) had too few whole cores left",
		func(r Refusal, node string) string {
			return fmt.Sprintf("%s on whole cores; the most free is %s", r.needs(), r.freeIn(node))
		},
		"lower the request, free that many or add a node",
	},
	SharedPool: {
		"node(s) would leave some containers no share of the pod's resources",
		func(r Refusal, node string) string {
			return fmt.Sprintf("its exclusive containers use up the pod-level %s that %s pins to NUMA zones, and others need a share", r.Resource, node)
		},
		"raise the pod-level request",
	},
	DeviceShortage: {
		"node(s) had too few healthy devices free",
		func(r Refusal, node string) string {
			return fmt.Sprintf("%s; the most free and healthy is %s", r.needs(), r.freeIn(node))
		},
		"lower the limit, free that many or add a node",
	},
	NoHealthyDevice: {
		"node(s) had no healthy device",
		func(r Refusal, node string) string {
			return fmt.Sprintf("%ssets a limit on %s, and no such device of %s is healthy", r.who(), r.Resource, node)
		},
		"check the device plugin, or drop the limit if it is zero",
	},
	NotAligned: {
		"node(s) could not promise the alignment that the pod asks for",
		func(r Refusal, node string) string { return node + " " + r.Found },
		"use nodes that have a topology policy and the agent",
	},
	UnknownPolicy: {
		"node(s) were not tried, since the pod asks for an unknown topology policy",
		func(r Refusal, _ string) string {
			return fmt.Sprintf("its annotation %s has the unknown value %.40q", names.PolicyAnnotation, r.Subject)
		},
		"set it to single-numa-node or restricted",
	},
	InFlight: {
		"node(s) had yet to report the NUMA zones of pods on their way",
		func(_ Refusal, node string) string {
			return "may not fit the NUMA zones of " + node + " in every order in which its kubelet can admit the pods on their way there"
		},
		"wait a moment for the node to report",
	},
}

func (r Refusal) who() string {
	if r.Container == "" {
		return ""
	}
	return "container " + r.Container + " "
}

func (r Refusal) needs() string {
	switch {
	case r.Resource != v1.ResourceCPU:
		return r.who() + "needs " + Need(r.Resource, r.Needed)
	case r.Needed == 1000:
		return r.who() + "needs 1 exclusive CPU"
	}
	return r.who() + "needs " + Amount(r.Resource, r.Needed) + " exclusive CPUs"
}

func (r Refusal) freeIn(node string) string {
	if r.Zones == 0 {
		return Amount(r.Resource, r.Free) + ", on " + node
	}
	return Amount(r.Resource, r.Free) + ", in " + Place(r.Zones, node)
}

func zoneCount(zones uint64) string {
	if n := bits.OnesCount64(zones); n > 1 {
		return strconv.Itoa(n) + " NUMA zones"
	}
	return "one NUMA zone"
}

// Place reads "zone 0 of n1" or "zones 0, 1 and 3 of n1".
func Place(zones uint64, node string) string {
	var ids []string
	for _, id := range zoneset.List(zones) {
		ids = append(ids, strconv.Itoa(id))
	}
	switch last := len(ids) - 1; last {
	case -1:
		return node
	case 0:
		return "zone " + ids[0] + " of " + node
	default:
		return "zones " + strings.Join(ids[:last], ", ") + " and " + ids[last] + " of " + node
	}
}
