package room

import (
	"cmp"
	"slices"

	v1 "k8s.io/api/core/v1"

	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/model/resources"
	"headroom.internal/headroom/internal/simulate"
)

// view is a node as the rollout will find it: the pods that are being deleted count as gone.
// So do those that the request may not see.
func (f *forecast) view(node *v1.Node) simulate.Node {
	pods := slices.DeleteFunc(f.State.PodsOn(node.Name), func(pod *v1.Pod) bool { return pod.DeletionTimestamp != nil || f.hides(pod) })
	view := simulate.Node{Object: node, Pods: pods}
	if !f.withoutReports {
		view.Knowledge = f.State.Reports.Get(node.Name)
	}
	return view
}

func (f *forecast) hides(pod *v1.Pod) bool {
	return f.OwnPodsOnly && pod.Namespace != f.Model.Namespace
}

// verdict is what one node says to the new pod, before any filter of a scheduler.
type verdict int

const (
	takes verdict = iota
	refuses
	// refusesEvenEmpty is where no eviction would help.
	refusesEvenEmpty
)

// ask has a node decide on the new pod, once those that are leaving have gone.
func (f *forecast) ask(n simulate.Node, leaving []*v1.Pod) verdict {
	pods := n.Pods
	if len(leaving) > 0 {
		pods = slices.DeleteFunc(slices.Clone(pods), func(pod *v1.Pod) bool { return among(leaving, pod) })
	}
	f.measured += len(pods)
	node := admission.NewNode(n.Object, pods, n.Knowledge)
	switch d := admission.Decide(f.pod, node, f.policy); {
	case d.Outcome == admission.Refuse && !d.Hardest().Evictable:
		return refusesEvenEmpty
	case d.Outcome == admission.Refuse, f.Model.Spec.NodeName == "" && len(node.Unlisted(f.pod, f.policy)) > 0:
		return refuses
	}
	return takes
}

// mayAsk tells whether the bound of the work allows asking one more node.
func (f *forecast) mayAsk() bool { return f.measured < mostPods }

// plainlyFull tells that the containers on a node alone leave too little for the new pod. It misses much of what
// fills a node, but costs so little that it can sift a whole cluster.
func (f *forecast) plainlyFull(n simulate.Node, leaving []*v1.Pod) bool {
	for name, needed := range f.pod.Requests() {
		free := resources.Value(name, n.Object.Status.Allocatable[name])
		if free == 0 || needed == 0 || f.policy.Ignored != nil && f.policy.Ignored(name) {
			continue
		}
		for _, pod := range n.Pods {
			for i := 0; i < len(pod.Spec.Containers) && !among(leaving, pod); i++ {
				if amount, asks := pod.Spec.Containers[i].Resources.Requests[name]; asks {
					free -= resources.Value(name, amount)
				}
			}
		}
		if free < needed {
			return true
		}
	}
	return false
}

// copy adds a node to the cluster, unless that holds too many pods already.
func (f *forecast) copy(n simulate.Node) bool {
	if f.pods >= mostPods {
		return false
	}
	f.cluster.Nodes, f.copied[n.Object.Name], f.pods = append(f.cluster.Nodes, n), true, f.pods+len(n.Pods)
	return true
}

func (f *forecast) allNodes() []*v1.Node {
	objects := f.Nodes.List()
	nodes := make([]*v1.Node, len(objects))
	for i, object := range objects {
		nodes[i] = object.(*v1.Node)
	}
	return nodes
}

func among(pods []*v1.Pod, pod *v1.Pod) bool {
	return slices.ContainsFunc(pods, func(other *v1.Pod) bool { return other.UID == pod.UID })
}

func byName(a, b simulate.Node) int { return cmp.Compare(a.Object.Name, b.Object.Name) }
