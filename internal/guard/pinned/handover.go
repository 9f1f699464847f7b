package pinned

import (
	"fmt"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/guard/server"
	"headroom.internal/headroom/internal/model/admission"
)

// cannotWait says why the scheduler might never place the pod even once its kubelet would admit it,
// and is empty if nothing stands in the way.
func (c *Check) cannotWait(pod *v1.Pod, f fate) string {
	hard := func(t v1.TopologySpreadConstraint) bool { return t.WhenUnsatisfiable == v1.DoNotSchedule }
	switch a := pod.Spec.Affinity; {
	case !c.SchedulerIsLive():
		return fmt.Sprintf("scheduler %s is not running (no holder of Lease %s has that profile)", c.SchedulerName(), c.SchedulerLease)
	case !c.SchedulerEnforces(pod.Namespace) && (admission.ShunsMemoryPressure(pod) || admission.Critical(pod)):
		// The stock filters alone would send the first kind to a node that evicts it, and keep the second off a full node.
		return fmt.Sprintf("NodeAdmission does not enforce in scheduler %s", c.SchedulerName())
	case len(f.unlisted) > 0:
		return fmt.Sprintf("a scheduler would wait for %s, which the node does not list", f.unlisted[0])
	case a != nil && a.PodAffinity != nil && len(a.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution) > 0,
		a != nil && a.PodAntiAffinity != nil && len(a.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution) > 0:
		return "a scheduler would enforce its required pod affinity or anti-affinity, which nodeName overrides"
	case pod.Spec.SchedulingGroup != nil:
		return "it belongs to a pod group, which one scheduler must place as a whole"
	case slices.ContainsFunc(pod.Spec.TopologySpreadConstraints, hard):
		return "a scheduler would enforce its topology spread constraints, which nodeName overrides"
	}
	return ""
}

// handOverPatch turns a pinned pod into one that the scheduler can place on that node alone.
// It touches as little as it can, since the pod may have fields that this version does not know.
func handOverPatch(pod *v1.Pod, scheduler string) []server.Operation {
	annotations := map[string]string{}
	maps.Copy(annotations, pod.Annotations)
	annotations[names.PinnedAnnotation] = pod.Spec.NodeName
	patch := []server.Operation{
		{Op: "remove", Path: "/spec/nodeName"},
		server.Add("/spec/schedulerName", scheduler),
		server.Add("/metadata/annotations", annotations),
		// A kubelet ignores NoSchedule taints, a cordon included, and honours NoExecute ones.
		server.Add("/spec/tolerations", append(slices.Clone(pod.Spec.Tolerations), admission.HandOverToleration)),
	}
	if pod.Spec.Affinity == nil {
		return append(patch, server.Add("/spec/affinity", v1.Affinity{NodeAffinity: admission.TiedTo(pod.Spec.NodeName, nil)}))
	}
	return append(patch, server.Add("/spec/affinity/nodeAffinity", admission.TiedTo(pod.Spec.NodeName, pod.Spec.Affinity.NodeAffinity)))
}
