package admission

import (
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.internal/headroom/internal/model/refusal"
)

// Succession is equal for a pod and for the pod that its controller makes in its place. It is empty for a pod
// that has no controller.
func Succession(pod *v1.Pod) string {
	owner := metav1.GetControllerOfNoCopy(pod)
	switch hash := pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey]; {
	case owner == nil:
		return ""
	case owner.Kind == "StatefulSet":
		return pod.Namespace + "/" + string(owner.UID) + "/" + pod.Name
	case owner.Kind == "ReplicaSet" && hash != "":
		// Each revision of a Deployment has its own ReplicaSet, named after the Deployment and the hash.
		return pod.Namespace + "/Deployment/" + strings.TrimSuffix(owner.Name, "-"+hash)
	}
	return pod.Namespace + "/" + string(owner.UID)
}

// WithRestarting returns the node with the pods whose room on it is kept for their replacements.
func (n *Node) WithRestarting(pods []*v1.Pod) *Node {
	if len(pods) == 0 {
		return n
	}
	kept := *n
	kept.restarting = pods
	return &kept
}

// leaveRoomForRestarts has a pod wait that would take the room of a restarting pod of the same or a higher priority.
func (n *Node) leaveRoomForRestarts(p *Pod, policy Policy) Decision {
	// A pinned pod would not wait under stock either. A nominee and a replacement must not wait for each other, and
	// neither must two replacements.
	own := Succession(p.object)
	if p.handedOver || p.object.Status.NominatedNodeName == n.object.Name ||
		slices.ContainsFunc(n.restarting, func(old *v1.Pod) bool { return Succession(old) == own }) {
		return Decision{}
	}
	policy.StockFiltersPassed = false
	future := n
	for _, old := range n.restarting {
		if outranks(p.object, old) || slices.ContainsFunc(n.pods, func(resident *v1.Pod) bool { return resident.UID == old.UID }) {
			continue
		}
		// No room is kept once another scheduler's pod has taken it.
		if next := standIn(old); future.admit(NewPod(next), policy).Outcome != Refuse {
			future = NewNode(n.object, append(slices.Clip(future.pods), next), n.knowledge)
		}
	}
	if future == n || !future.admit(p, policy).Holds() {
		return Decision{}
	}
	kept := refusal.Refusal{Cause: refusal.Restart, Source: refusal.API}
	return Decision{Outcome: Wait, Refusals: []refusal.Refusal{kept}}
}

// standIn is a new pod like one that has gone. It has another UID, because the node's facts may still list the old one.
func standIn(old *v1.Pod) *v1.Pod {
	next := &v1.Pod{ObjectMeta: old.ObjectMeta, Spec: old.Spec, Status: v1.PodStatus{QOSClass: old.Status.QOSClass}}
	next.UID, next.DeletionTimestamp, next.Generation = old.UID+"-next", nil, 1
	return next
}
