package placement

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/util"

	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/model/message"
)

// interest is what some pods make the filters look at, beyond the room that other pods take.
type interest struct {
	ports, disks, zones, critical, affinity, namespaces bool
	// selectors pick the pods that affinity or spread counts.
	selectors []labels.Selector
	labels    []labels.Set
}

func interestOf(pods []*v1.Pod) *interest {
	i := &interest{}
	for _, pod := range pods {
		i.ports = i.ports || len(util.GetHostPorts(pod)) > 0
		i.disks = i.disks || usesDisks(pod)
		i.zones = i.zones || admission.NewPod(pod).Aligned()
		i.critical = i.critical || admission.Critical(pod)
		i.labels = append(i.labels, pod.Labels)

		info := podInfo(pod)
		terms := slices.Concat(info.RequiredAffinityTerms, info.RequiredAntiAffinityTerms)
		i.affinity = i.affinity || len(terms)+len(pod.Spec.TopologySpreadConstraints) > 0
		for _, preferred := range slices.Concat(info.PreferredAffinityTerms, info.PreferredAntiAffinityTerms) {
			terms = append(terms, preferred.AffinityTerm)
		}
		for _, term := range terms {
			i.addTerm(term)
		}
		for _, constraint := range pod.Spec.TopologySpreadConstraints {
			if selector, err := metav1.LabelSelectorAsSelector(constraint.LabelSelector); err == nil {
				i.selectors = append(i.selectors, selector)
			}
		}
	}
	return i
}

func (i *interest) addTerm(term fwk.AffinityTerm) {
	i.selectors = append(i.selectors, term.Selector)
	i.namespaces = i.namespaces || selectsNamespaces(term)
}

func selectsNamespaces(term fwk.AffinityTerm) bool {
	requirements, _ := term.NamespaceSelector.Requirements()
	return len(requirements) > 0
}

// in tells whether a pod on a node must be kept whole. It errs towards keeping.
func (i *interest) in(pod *v1.Pod, node *v1.Node) bool {
	return i.repelledBy(pod) ||
		pod.DeletionTimestamp != nil || message.Lost(node) || // The explanation names these.
		i.ports && len(util.GetHostPorts(pod)) > 0 ||
		i.disks && usesDisks(pod) ||
		i.critical && admission.Critical(pod) ||
		slices.ContainsFunc(i.selectors, func(s labels.Selector) bool { return s.Matches(labels.Set(pod.Labels)) })
}

// repelledBy tells whether a pod's own anti-affinity could keep ours away, and notes what is needed to judge that.
func (i *interest) repelledBy(pod *v1.Pod) (repelled bool) {
	if pod.Spec.Affinity == nil || pod.Spec.Affinity.PodAntiAffinity == nil {
		return false
	}
	for _, term := range podInfo(pod).RequiredAntiAffinityTerms {
		if slices.ContainsFunc(i.labels, func(ours labels.Set) bool { return term.Selector.Matches(ours) }) {
			repelled, i.namespaces = true, i.namespaces || selectsNamespaces(term)
		}
	}
	return repelled
}
