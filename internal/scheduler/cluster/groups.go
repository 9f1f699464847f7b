package cluster

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	fwk "k8s.io/kube-scheduler/framework"
)

// TriesEviction tells whether group preemption has taken pods off a node in order to try a member there.
// That trial starts each member afresh and tells no plugin of the victims, so they show only by their absence.
func (c *Cluster) TriesEviction(member *v1.Pod, info fwk.NodeInfo) bool {
	return slices.ContainsFunc(c.PodsOn(info.Node().Name), func(pod *v1.Pod) bool {
		return corev1helpers.PodPriority(pod) < corev1helpers.PodPriority(member) &&
			!slices.ContainsFunc(info.GetPods(), func(kept fwk.PodInfo) bool { return kept.GetPod().UID == pod.UID })
	})
}
