package admission

import (
	"cmp"
	"slices"

	v1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/preemption"

	"headroom.internal/headroom/internal/model/refusal"
)

// NominatedTo is the node that a scheduler has promised to a pod which is not yet bound, or empty.
func NominatedTo(pod *v1.Pod) string {
	if pod.Spec.NodeName != "" || pod.DeletionTimestamp != nil {
		return ""
	}
	return pod.Status.NominatedNodeName
}

// Victim tells whether a pod is being stopped to make room for another.
func Victim(pod *v1.Pod) bool { return preemption.PodTerminatingByPreemption(pod) }

// Terminating tells whether a pod is being deleted.
func Terminating(pod *v1.Pod) bool { return pod.DeletionTimestamp != nil }

// WithNominees returns the node with the pods to which any scheduler has promised room on it.
func (n *Node) WithNominees(nominees []*v1.Pod) *Node {
	if len(nominees) == 0 {
		return n
	}
	promised := *n
	promised.nominees = nominees
	return &promised
}

// keepPromises holds a pod that would take a nominee's room or zone. Such a pod gets one of the two rejected,
// or is preempted and replaced without end.
func (n *Node) keepPromises(p *Pod, policy Policy) Decision {
	coming := slices.DeleteFunc(slices.Clone(n.nominees), func(nominee *v1.Pod) bool { return !n.goesFirst(nominee, p.object) })
	if len(coming) == 0 {
		return Decision{}
	}
	promise := refusal.Refusal{Cause: refusal.Promised, Source: refusal.API, Evictable: true, Found: "a pod of the same priority"}
	if slices.ContainsFunc(coming, func(nominee *v1.Pod) bool { return outranks(nominee, p.object) }) {
		promise.Found = "a pod of higher priority"
	}
	if slices.ContainsFunc(coming, func(nominee *v1.Pod) bool { return outranks(nominee, p.object) && n.keptApart(nominee, p.object) }) {
		promise.Evictable = false
		return Decision{Outcome: Refuse, Refusals: []refusal.Refusal{promise}}
	}

	// The stock filters have not seen another scheduler's nominees.
	policy.StockFiltersPassed = false
	var d Decision
	for _, pods := range n.futures(coming, policy) {
		switch then := NewNode(n.object, pods, n.knowledge).admit(p, policy); then.Outcome {
		case Refuse:
			return Decision{Outcome: Refuse, Refusals: []refusal.Refusal{promise}}
		case Wait:
			d = Decision{Outcome: Wait, Refusals: []refusal.Refusal{promise}}
		}
	}
	return d
}

// futures are the sets of pods beside which the pod must fit: now, with the nominees that need not wait for anyone
// to leave, and later, when the terminating pods have gone and all nominees have come.
func (n *Node) futures(nominees []*v1.Pod, policy Policy) [][]*v1.Pod {
	staying := slices.DeleteFunc(slices.Clone(n.pods), Terminating)
	futures := [][]*v1.Pod{slices.Concat(staying, nominees)}
	// A nominee that would not fit even then has victims that are not yet being deleted. Any pod that it outranks may be one.
	cleared := NewNode(n.object, staying, n.knowledge)
	for _, nominee := range nominees {
		if cleared.admit(NewPod(nominee), policy).Outcome == Refuse {
			spared := slices.DeleteFunc(slices.Clone(staying), func(pod *v1.Pod) bool { return outranks(nominee, pod) })
			futures = append(futures, slices.Concat(spared, nominees))
			break
		}
	}
	if len(staying) == len(n.pods) {
		return futures
	}
	ready := slices.DeleteFunc(slices.Clone(nominees), func(nominee *v1.Pod) bool { return n.admit(NewPod(nominee), policy).Outcome == Refuse })
	if len(ready) > 0 {
		futures = append(futures, slices.Concat(n.pods, ready))
	}
	return futures
}

// goesFirst follows upstream, which keeps a nominee's room from pods of the same priority or lower.
func (n *Node) goesFirst(nominee, pod *v1.Pod) bool {
	switch {
	case nominee.UID == pod.UID, outranks(pod, nominee), SameGroup(nominee, pod),
		slices.ContainsFunc(n.pods, func(resident *v1.Pod) bool { return resident.UID == nominee.UID }):
		return false
	case outranks(nominee, pod), pod.Status.NominatedNodeName != n.object.Name, pod.Spec.SchedulerName != nominee.Spec.SchedulerName:
		return true
	}
	// Two equals that one scheduler has nominated to the same node must not wait for each other.
	return cmp.Or(nominee.CreationTimestamp.Compare(pod.CreationTimestamp.Time), cmp.Compare(nominee.UID, pod.UID)) < 0
}

func outranks(pod, other *v1.Pod) bool {
	return corev1helpers.PodPriority(pod) > corev1helpers.PodPriority(other)
}

// keptApart tells whether either pod's required anti-affinity forbids the two to share this node.
func (n *Node) keptApart(a, b *v1.Pod) bool { return n.repels(a, b) || n.repels(b, a) }

func (n *Node) repels(pod, other *v1.Pod) bool {
	terms, _ := fwk.GetAffinityTerms(pod, fwk.GetPodAntiAffinityTerms(pod.Spec.Affinity)) // A term that does not parse repels nothing.
	return slices.ContainsFunc(terms, func(term fwk.AffinityTerm) bool {
		_, inDomain := n.object.Labels[term.TopologyKey]
		// The labels of the other's namespace are not known here, so only a selector that matches all namespaces counts.
		named := term.Namespaces.Has(other.Namespace) || term.NamespaceSelector.Empty()
		return inDomain && named && term.Matches(other, nil)
	})
}

// KeepsOff tells whether required anti-affinity forbids a pod to join those on the node.
func (n *Node) KeepsOff(pod *v1.Pod) bool {
	return slices.ContainsFunc(n.pods, func(resident *v1.Pod) bool { return n.keptApart(resident, pod) })
}
