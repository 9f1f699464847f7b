package hold

import (
	"cmp"

	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
)

// NodeEvents wakes a pod when a node is added, or one that holds it changes.
// Every plugin that filters needs it: no other plugin is asked if ours refused every node.
func (h *Holder) NodeEvents(actions fwk.ActionType) fwk.ClusterEventWithHint {
	return fwk.ClusterEventWithHint{
		Event: fwk.ClusterEvent{Resource: fwk.Node, ActionType: actions},
		QueueingHintFn: func(_ klog.Logger, pod *v1.Pod, oldObject, _ any) (fwk.QueueingHint, error) {
			before, _ := oldObject.(*v1.Node)
			return hint(before == nil || h.Holds(pod.UID, before.Name)), nil
		},
	}
}

// Departures wakes a pod when another leaves or shrinks, if that one's key holds it.
func (h *Holder) Departures(key func(*v1.Pod) string) fwk.ClusterEventWithHint {
	return fwk.ClusterEventWithHint{
		Event: fwk.ClusterEvent{Resource: fwk.AssignedPod, ActionType: fwk.Delete | fwk.UpdatePodScaleDown},
		QueueingHintFn: func(_ klog.Logger, pod *v1.Pod, oldObject, _ any) (fwk.QueueingHint, error) {
			other, _ := oldObject.(*v1.Pod)
			// Group preemption tries a member again, which erases what held it. Only a victim's leaving then wakes the group.
			return hint(other == nil || pod.Spec.SchedulingGroup != nil || h.Holds(pod.UID, key(other))), nil
		},
	}
}

// OwnChanges wakes a pod whose own requests, tolerations or labels have changed.
var OwnChanges = fwk.ClusterEventWithHint{
	Event: fwk.ClusterEvent{Resource: fwk.TargetPod, ActionType: fwk.UpdatePodScaleDown | fwk.UpdatePodToleration | fwk.UpdatePodLabel},
}

func hint(queue bool) fwk.QueueingHint {
	if queue {
		return fwk.Queue
	}
	return fwk.QueueSkip
}

// NodeOf is the node on which a pod takes room, which a nomination is enough for.
func NodeOf(pod *v1.Pod) string { return cmp.Or(pod.Spec.NodeName, pod.Status.NominatedNodeName) }
