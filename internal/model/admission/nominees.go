package admission

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/kubernetes/pkg/scheduler/framework/preemption"

	"headroom.internal/headroom/internal/model/refusal"
)

// NominatedTo is the node that a scheduler has promised to a pod which is not yet bound, or empty.
func NominatedTo(pod *v1.Pod) string {
	if pod.Spec.NodeName != "" {
		return ""
	}
	return pod.Status.NominatedNodeName
}

// Outranks tells whether one pod may preempt another.
func Outranks(pod, other *v1.Pod) bool {
	return corev1helpers.PodPriority(pod) > corev1helpers.PodPriority(other)
}

// Victim tells whether a pod is being stopped to make room for another.
func Victim(pod *v1.Pod) bool { return preemption.PodTerminatingByPreemption(pod) }

// Yield refuses a pod that the node admits now, but has no room for once the victims have gone and the nominees
// that outrank it have come. Such a pod gets a nominee rejected, or is preempted and replaced without end.
func (n *Node) Yield(p *Pod, nominees []*v1.Pod) Verdict {
	var coming []*v1.Pod
	for _, nominee := range nominees {
		counted := func(pod *v1.Pod) bool { return pod.UID == nominee.UID }
		if Outranks(nominee, p.object) && !slices.ContainsFunc(n.pods, counted) {
			coming = append(coming, nominee)
		}
	}
	if len(coming) == 0 {
		return Verdict{}
	}
	staying := slices.DeleteFunc(slices.Clone(n.pods), Victim)
	then := NewNode(n.object, append(staying, coming...), n.knowledge).MeasuredBy(n.demandOf).Judge(p)
	if !then.Refused {
		return Verdict{}
	}
	return refuse(refusal.Refusal{Cause: refusal.Promised, Source: refusal.API, Evictable: then.Refusal.Evictable})
}
