package simulate

import (
	"slices"

	v1 "k8s.io/api/core/v1"
)

// LooksElsewhere tells whether the labels of another namespace's pods could decide where the pod goes.
func LooksElsewhere(pod *v1.Pod) bool {
	return slices.ContainsFunc(AffinityTerms(pod), func(term *v1.PodAffinityTerm) bool {
		return term.NamespaceSelector != nil || slices.ContainsFunc(term.Namespaces, func(name string) bool { return name != pod.Namespace })
	})
}

// AffinityTerms are all the terms of a pod's affinity and anti-affinity to other pods.
func AffinityTerms(pod *v1.Pod) (terms []*v1.PodAffinityTerm) {
	add := func(required []v1.PodAffinityTerm, preferred []v1.WeightedPodAffinityTerm) {
		for i := range required {
			terms = append(terms, &required[i])
		}
		for i := range preferred {
			terms = append(terms, &preferred[i].PodAffinityTerm)
		}
	}
	if a := pod.Spec.Affinity; a != nil && a.PodAffinity != nil {
		add(a.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution, a.PodAffinity.PreferredDuringSchedulingIgnoredDuringExecution)
	}
	if a := pod.Spec.Affinity; a != nil && a.PodAntiAffinity != nil {
		add(a.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution, a.PodAntiAffinity.PreferredDuringSchedulingIgnoredDuringExecution)
	}
	return terms
}
