package pinning

import (
	"fmt"
	"strings"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/model/numa"
)

// The doubts about a pod whose node is not looked at.
const (
	NoNode = "no-node"
	Unread = "unread"
)

func inSpec(h numa.Hindrance) bool {
	return h == numa.NoLimit || h == numa.RequestBelowLimit || h == numa.FractionalCPU || h == numa.PodLevelResources
}

func obstacleText(o numa.Obstacle) string {
	container := map[numa.Role]string{numa.App: "The container ", numa.Init: "The init container ", numa.Sidecar: "The sidecar "}[o.Role] + o.Container
	var listed []string
	for _, name := range o.Resources {
		listed = append(listed, string(name))
	}
	resources := strings.Join(listed, " and ")
	rule := "Only a Guaranteed pod is pinned, so every container needs cpu and memory limits that equal its requests."
	if o.PodLevel {
		rule = "Unless the kubelet's topologyManagerScope is pod, a container is pinned only if its own cpu and memory limits equal its requests."
	}
	switch o.Hindrance {
	case numa.NoLimit:
		return fmt.Sprintf("%s has no limit on %s. %s", container, resources, rule)
	case numa.RequestBelowLimit:
		return fmt.Sprintf("%s requests less %s than its limit. %s", container, resources, rule)
	case numa.FractionalCPU:
		if o.Container == "" {
			return fmt.Sprintf("The pod-level resources ask for %s of cpu. With the topologyManagerScope pod, no container is pinned unless that is a whole number.", o.Request)
		}
		return fmt.Sprintf("%s asks for %s of cpu. Only a whole number of CPUs is pinned.", container, o.Request)
	case numa.PodLevelResources:
		return "The pod has pod-level resources, which only a kubelet with PodLevelResourceManagers pins, and only if they are Guaranteed. Move them to its containers."
	case numa.CPUPolicy:
		return "The kubelet's cpuManagerPolicy is none, and only static gives exclusive CPUs."
	case numa.MemoryPolicy:
		return "The kubelet's memoryManagerPolicy is None, and only Static keeps hugepages in the zone of the CPUs."
	case numa.TopologyPolicy:
		return "The kubelet's topologyManagerPolicy is none, so nothing keeps CPUs, memory and devices in one zone."
	case numa.SplitOverZones:
		return fmt.Sprintf("%s spans zones. With the annotation %s: single-numa-node, the scheduler %s makes a pod wait for one zone instead.",
			container, names.PolicyAnnotation, names.Scheduler)
	case numa.HostPages:
		return fmt.Sprintf("The host has taken %s that the pod needs. The kubelet admits the pod, which then cannot map its pages.", resources)
	}
	return container + " has no exclusive CPUs. A kubelet gives them only as it admits a pod, and not for a resize."
}

func unalignedText(device numa.Unaligned) string {
	if device.Claim {
		return fmt.Sprintf("The claim %[1]s may get devices in another zone than the CPUs, since a kubelet does not align DRA devices. "+
			"If their zone does not matter, give fit --any-zone=%[1]s.", device.Name)
	}
	return fmt.Sprintf("The kubelet knows no zone for %[1]s, so it may lie in another than the CPUs. "+
		"Hardware needs a device plugin that reports its zone, and a numa_node in sysfs that is not -1. "+
		"If its zone does not matter, as with /dev/fuse, give fit --any-zone=%[1]s.", device.Name)
}

func doubtText(doubt string) string {
	switch doubt {
	case NoNode:
		return "Nothing in the pod's spec is in the way, but it has no node."
	case Unread:
		return "Nothing in the pod's spec is in the way, but you may not read enough about the nodes."
	case numa.DoubtNoFacts:
		return "No facts from a Headroom agent tell whether the kubelet pins anything."
	case numa.DoubtUnreported:
		return "The node has yet to report its newest pods."
	case numa.DoubtOwner:
		return "The node's facts do not tell which container holds which of the pod's CPUs and devices."
	case numa.DoubtDevicePick:
		return "It depends on which devices the kubelet picks."
	}
	return fmt.Sprintf("The NUMA model cannot tell (%s).", doubt)
}
