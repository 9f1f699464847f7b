package refusal

import (
	"fmt"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	v1helper "k8s.io/kubernetes/pkg/apis/core/v1/helper"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/model/resources"
)

// wording is how one cause is put to a person.
type wording struct {
	// summary is fixed text, so that the scheduler can count the nodes that share it.
	summary string
	detail  func(r Refusal, node string) string
	remedy  string
}

var nodeWordings = map[Cause]wording{
	Shortage: {
		"node(s) had too little room left",
		func(r Refusal, node string) string {
			text := fmt.Sprintf("needs %s; the most free is %s, on %s", Need(r.Resource, r.Needed), Amount(r.Resource, r.Free), node)
			if r.Found != "" {
				text += ", where " + r.Found
			}
			return text
		},
		"lower the request, free that much or add a node",
	},
	HostPort: {
		"node(s) had the host port taken",
		func(r Refusal, node string) string {
			return fmt.Sprintf("needs host port %s, which is taken on %s", r.Subject, node)
		},
		"use another port or stop the pod that has it",
	},
	Pressure: {
		"node(s) were under pressure",
		func(r Refusal, node string) string {
			return fmt.Sprintf("%s has %s, so its kubelet turns this pod away whatever it tolerates", node, r.Subject)
		},
		"relieve the pressure or add a node",
	},
	Sysctl: {
		"node(s) forbid a sysctl",
		func(r Refusal, node string) string {
			return fmt.Sprintf("sysctl %s is forbidden on %s: %s", r.Subject, node, r.Found)
		},
		"drop the sysctl or remove that obstacle",
	},
	OperatingSystem: {
		"node(s) run another operating system",
		func(r Refusal, node string) string {
			return fmt.Sprintf("asks for %s, but %s runs %s", r.Subject, node, r.Found)
		},
		"correct that value or add such a node",
	},
	SupplementalGroups: {
		"node(s) lack supplementalGroupsPolicy",
		func(_ Refusal, node string) string {
			return "needs supplementalGroupsPolicy Strict, which the container runtime of " + node + " lacks"
		},
		"use Merge or upgrade the runtime",
	},
	AppArmor: {
		"node(s) lack AppArmor",
		func(_ Refusal, node string) string {
			return "names an AppArmor profile, but AppArmor is not enabled on " + node
		},
		"drop the profile or enable AppArmor",
	},
	PodLevelResources: {
		"node(s) lack pod-level resources",
		func(_ Refusal, node string) string {
			return "sets pod-level resources, which the kubelet of " + node + " does not support"
		},
		"set them on the containers instead",
	},
	Shutdown: {
		"node(s) were shutting down",
		func(_ Refusal, node string) string { return node + " is shutting down" },
		"wait for it to return or add a node",
	},
	NodeAffinity: {
		"node(s) did not match the pod's node affinity",
		func(_ Refusal, node string) string { return "its node selector or affinity does not match " + node },
		"change the selector or label the node",
	},
	Taint: {
		"node(s) had an untolerated NoExecute taint",
		func(r Refusal, node string) string {
			return fmt.Sprintf("does not tolerate the taint %s of %s", r.Subject, node)
		},
		"tolerate the taint or remove it",
	},
	Feature: {
		"node(s) lack a feature",
		func(r Refusal, node string) string {
			return fmt.Sprintf("needs the feature %s, which %s does not declare", r.Subject, node)
		},
		"do without it or upgrade the node",
	},
	RuntimeHandler: {
		"node(s) lack the pod's runtime handler",
		func(r Refusal, node string) string {
			return fmt.Sprintf("needs the runtime handler %s for its RuntimeClass %s, which %s does not list", r.Subject, r.Found, node)
		},
		"correct the RuntimeClass or configure that handler",
	},
	UserNamespaces: {
		"node(s) lack user namespaces",
		func(r Refusal, node string) string {
			return "sets hostUsers to false, but " + r.runtimeOf(node) + " has no user namespaces"
		},
		"drop hostUsers or upgrade the runtime",
	},
	RecursiveReadOnly: {
		"node(s) lack recursive read-only mounts",
		func(r Refusal, node string) string {
			return "sets recursiveReadOnly to Enabled on a mount, which " + r.runtimeOf(node) + " does not support"
		},
		"use IfPossible or upgrade the runtime and the kernel",
	},
	Restart: {
		"node(s) were keeping their room for a pod that is restarting",
		func(_ Refusal, node string) string {
			return "the room on " + node + " is kept for a pod that is restarting, for 30 seconds at most"
		},
		"wait a moment, or add a node",
	},
	Promised: {
		"node(s) had promised their room to another pod",
		func(r Refusal, node string) string {
			return "the room on " + node + " is promised to " + r.Found
		},
		"lower the request, raise the priority or add a node",
	},
}

func (r Refusal) runtimeOf(node string) string {
	if r.Subject == "" {
		return "the container runtime of " + node
	}
	return "the runtime handler " + r.Subject + " of " + node
}

func (c Cause) wording() wording {
	if w, ok := nodeWordings[c]; ok {
		return w
	}
	return zoneWordings[c]
}

// Summary is the same for every refusal of a cause, and reads well after a count of nodes.
func (r Refusal) Summary() string { return r.Cause.wording().summary }

// Detail gives the amounts, for the node that comes closest to admitting the pod.
func (r Refusal) Detail(node string) string {
	detail := r.Cause.wording().detail(r, node)
	switch {
	case r.LargestZone > 0:
		detail += ", and no zone there has more than " + Amount(r.Resource, r.LargestZone) + " even when empty"
	case r.Lasting:
		detail += ", and the pod would not fit there even alone"
	}
	if r.Requested && r.Cause != UnknownPolicy {
		return "by its annotation " + names.PolicyAnnotation + " it must be aligned, but " + detail
	}
	return detail
}

// Remedy says what would help.
func (r Refusal) Remedy() string {
	if r.Lasting {
		return "lower the request, or use a node with larger zones or a less strict topology policy"
	}
	return r.Cause.wording().remedy
}

// Need is an amount with its resource, such as "2Gi hugepages-1Gi".
func Need(name v1.ResourceName, amount int64) string {
	if name == v1.ResourcePods && amount == 1 {
		return "1 pod slot"
	}
	if amount == resources.Most {
		return "more " + string(name) + " than any node can have"
	}
	return Amount(name, amount) + " " + string(name)
}

// Amount prints millicores, bytes or a count as a manifest would.
func Amount(name v1.ResourceName, amount int64) string {
	switch {
	case name == v1.ResourceCPU:
		return resource.NewMilliQuantity(amount, resource.DecimalSI).String()
	case name == v1.ResourceMemory, name == v1.ResourceEphemeralStorage, v1helper.IsHugePageResourceName(name):
		if amount%1024 != 0 {
			return resource.NewQuantity(amount, resource.DecimalSI).String()
		}
		return resource.NewQuantity(amount, resource.BinarySI).String()
	}
	return fmt.Sprint(amount)
}
