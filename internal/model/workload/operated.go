package workload

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
)

// ShownKind is the kind as its user wrote it.
func (w *Workload) ShownKind() Kind {
	if w.Kind == Operated {
		return Kind(w.Custom.Kind)
	}
	return w.Kind
}

// Sized tells whether the pod has every request and limit that the template declares.
func (w *Workload) Sized(pod *v1.Pod) bool {
	live := slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers)
	for declared := range podutil.ContainerIter(&w.Template.Spec, podutil.InitContainers|podutil.Containers) {
		i := slices.IndexFunc(live, func(c v1.Container) bool { return c.Name == declared.Name })
		if i < 0 || !includes(live[i].Resources.Requests, declared.Resources.Requests) || !includes(live[i].Resources.Limits, declared.Resources.Limits) {
			return false
		}
	}
	return true
}

func includes(whole, part v1.ResourceList) bool {
	for name, amount := range part {
		if !amount.Equal(whole[name]) {
			return false
		}
	}
	return true
}

// Outdated tells whether a pod of an Operated workload has yet to be replaced once before has become after.
// Operators record no revision in a common form, so this goes by the pod's size.
func Outdated(before, after *Workload, pod *v1.Pod) bool {
	if equality.Semantic.DeepEqual(before.Template, after.Template) {
		// Only an operator that replaces pods by itself can be in the middle of an earlier update.
		return after.Plan.Strategy == Rolling && !after.Sized(pod)
	}
	rolledBackTo := after.Sized(pod) && !before.Sized(pod)
	return !rolledBackTo
}
