package lessons

import (
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	v1helper "k8s.io/kubernetes/pkg/apis/core/v1/helper"

	"headroom.internal/headroom/internal/model/resources"
)

// A pod's leaving is worth another try if it held at least 1/notableMemoryShare of the node's memory.
// Without that floor, every small Guaranteed pod that left would cost a rejection.
const notableMemoryShare = 32

// relievedBy tells whether the resident holds something that the rejected pod may have lacked.
func (l *lesson) relievedBy(resident, rejected *Pod, r Rejection, node *v1.Node) bool {
	switch {
	case l.kind == deviceLesson:
		_, scarce := r.ScarceDevice()
		return scarce && resident.requests[v1.ResourceName(l.name)] > 0
	case l.kind != shapeLesson, l.aspect == whole, r.PluginFailed(), strings.Contains(r.Message, "not multiple cpus per core"):
		return false
	case l.aspect == ports:
		return slices.ContainsFunc(hostPortsOf(resident.object), func(held v1.ContainerPort) bool {
			return slices.ContainsFunc(hostPortsOf(rejected.object), func(wanted v1.ContainerPort) bool { return wanted.HostPort == held.HostPort })
		})
	}
	for name, amount := range resident.requests {
		aligned := strings.Contains(string(name), "/") || v1helper.IsHugePageResourceName(name)
		if aligned && amount > 0 && rejected.requests[name] > 0 {
			return true
		}
	}
	if !resident.guaranteed() || !rejected.guaranteed() {
		return false
	}
	// The memory manager ties zones together for as long as any pod has memory in them, however little.
	return resident.hasWholeCPUs() && rejected.hasWholeCPUs() || strings.Contains(r.Message, "[memorymanager]") ||
		resident.requests[v1.ResourceMemory] >= node.Status.Allocatable.Memory().Value()/notableMemoryShare
}

// explainedBy tells whether pods that have just left account for the rejection, so that its cause has all but gone.
func (l *lesson) explainedBy(departed []*v1.Pod, rejected *Pod, r Rejection, node *v1.Node) bool {
	if l.kind == shortfallLesson {
		return l.unseen > 0 && l.unseen <= Pods(departed).Requested(v1.ResourceName(l.name))
	}
	return slices.ContainsFunc(departed, func(pod *v1.Pod) bool { return l.relievedBy(NewPod(pod), rejected, r, node) })
}

// curedBy tells whether a change to the Node could have removed the cause.
func (l *lesson) curedBy(before, after *v1.Node) bool {
	was, is := &before.Status, &after.Status
	if !equality.Semantic.DeepEqual(was.NodeInfo, is.NodeInfo) || !isTrue(before, v1.NodeReady) && isTrue(after, v1.NodeReady) {
		return true // A restart or an upgrade, perhaps with other settings.
	}
	grew := func(name v1.ResourceName) bool {
		return resources.Value(name, is.Allocatable[name]) > resources.Value(name, was.Allocatable[name])
	}
	switch {
	case l.kind == deviceLesson, l.kind == shortfallLesson:
		return grew(v1.ResourceName(l.name))
	case l.kind == shapeLesson && l.aspect == amounts:
		return slices.ContainsFunc(slices.Collect(maps.Keys(is.Allocatable)), func(name v1.ResourceName) bool {
			return name != v1.ResourceEphemeralStorage && grew(name)
		})
	}
	switch l.reason {
	case "Evicted":
		return slices.ContainsFunc([]v1.NodeConditionType{v1.NodeMemoryPressure, v1.NodeDiskPressure, v1.NodePIDPressure},
			func(pressure v1.NodeConditionType) bool { return isTrue(before, pressure) && !isTrue(after, pressure) })
	case "NodeAffinity":
		return !maps.Equal(before.Labels, after.Labels)
	case "TaintToleration":
		return !equality.Semantic.DeepEqual(before.Spec.Taints, after.Spec.Taints)
	case "SupplementalGroupsPolicyNotSupported", "PodFeatureUnsupported":
		return !equality.Semantic.DeepEqual(was.Features, is.Features) || !slices.Equal(was.DeclaredFeatures, is.DeclaredFeatures)
	}
	return false
}

func isTrue(node *v1.Node, condition v1.NodeConditionType) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c v1.NodeCondition) bool {
		return c.Type == condition && c.Status == v1.ConditionTrue
	})
}
