package admission

import (
	"cmp"
	"slices"

	v1 "k8s.io/api/core/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	v1helper "k8s.io/kubernetes/pkg/apis/core/v1/helper"

	"headroom.internal/headroom/internal/model/refusal"
)

// GroupOf is the name of the pod's PodGroup, or empty.
func GroupOf(pod *v1.Pod) string {
	if group := pod.Spec.SchedulingGroup; group != nil && group.PodGroupName != nil {
		return *group.PodGroupName
	}
	return ""
}

// SameGroup is true for members of one pod group, which a scheduler places together.
func SameGroup(a, b *v1.Pod) bool {
	return GroupOf(a) != "" && GroupOf(a) == GroupOf(b) && a.Namespace == b.Namespace
}

// AwaitsGroupOf tells whether the node counts a member of the pod's group that is not bound yet.
// The decision then depends on the pod's group, and not just on its shape.
func (n *Node) AwaitsGroupOf(pod *v1.Pod) bool {
	return GroupOf(pod) != "" && slices.ContainsFunc(n.pods, func(other *v1.Pod) bool { return unboundMember(other, pod) })
}

func unboundMember(other, pod *v1.Pod) bool {
	if !SameGroup(other, pod) || other.Status.StartTime != nil {
		return false
	}
	_, scheduled := podutil.GetPodCondition(&other.Status, v1.PodScheduled)
	return scheduled == nil || scheduled.Status != v1.ConditionTrue
}

// alignInTurn is align for a pod that may share the node with unbound members of its group. It cannot wait for those to
// arrive, since a gang binds none until all have a node. So where their order matters they go in turn, the largest first.
func (n *Node) alignInTurn(p *Pod, policy Policy) Decision {
	together := n.align(p, policy)
	if !together.Holds() || !n.AwaitsGroupOf(p.object) {
		return together
	}
	members, arrived := []*Pod{p}, []*v1.Pod(nil)
	for _, pod := range n.pods {
		if unboundMember(pod, p.object) {
			members = append(members, NewPod(pod))
		} else {
			arrived = append(arrived, pod)
		}
	}
	if together.Outcome == Refuse && !slices.ContainsFunc(members, func(member *Pod) bool { return member.Shape() != p.Shape() }) {
		return together
	}
	slices.SortFunc(members, largestFirst)
	follows := members[0] != p
	node := NewNode(n.object, arrived, n.knowledge)
	if alone := node.align(p, policy); alone.Holds() {
		alone.FollowsMembers = follows
		return refusalOr(together, alone)
	}

	var own Decision
	due := node.reportDue()
	for _, member := range members {
		switch d := node.align(member, policy); {
		case d.Outcome == Refuse:
			return refusalOr(together, d)
		case d.Outcome == Wait && node.Source() == refusal.Facts:
			// Facts would have settled the earlier members, so this waits for other pods. An exporter's report cannot tell.
			d.Until, d.FollowsMembers = due, follows
			return refusalOr(together, d)
		case member == p:
			own = Decision{Placement: d.Placement, FollowsMembers: follows}
		}
		node = NewNode(n.object, append(slices.Clip(node.pods), member.object), node.KnowledgeAfter(member.object))
	}
	return own
}

// refusalOr prefers the first decision if it is a refusal.
func refusalOr(d, otherwise Decision) Decision {
	if d.Outcome == Refuse {
		return d
	}
	return otherwise
}

// largestFirst is a total order, so that every member works out the same one.
func largestFirst(a, b *Pod) int {
	return cmp.Or(
		cmp.Compare(b.devices(), a.devices()),
		cmp.Compare(b.requests[v1.ResourceCPU], a.requests[v1.ResourceCPU]),
		cmp.Compare(b.requests[v1.ResourceMemory], a.requests[v1.ResourceMemory]),
		cmp.Compare(a.object.Name, b.object.Name))
}

func (p *Pod) devices() (count int64) {
	for name, amount := range p.requests {
		if v1helper.IsExtendedResourceName(name) {
			count += amount
		}
	}
	return count
}
