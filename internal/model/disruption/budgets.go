// Package disruption says what evicting a pod takes from its PodDisruptionBudget and from its Job's tolerance of failures.
package disruption

import (
	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/utils/ptr"
)

// Guarding returns those of a namespace's budgets that the eviction API would ask about a pod. It evicts no pod that
// has more than one. The rules are those of pkg/registry/core/pod/storage/eviction.go.
func Guarding(pod *v1.Pod, budgets []*policyv1.PodDisruptionBudget) (guarding []*policyv1.PodDisruptionBudget) {
	if podutil.IsPodTerminal(pod) || pod.Status.Phase == v1.PodPending || pod.DeletionTimestamp != nil {
		return nil
	}
	for _, budget := range budgets {
		if selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector); err == nil && selector.Matches(labels.Set(pod.Labels)) {
			guarding = append(guarding, budget)
		}
	}
	if len(guarding) == 1 && !podutil.IsPodReady(pod) && letsUnhealthyGo(guarding[0]) {
		return nil
	}
	return guarding
}

func letsUnhealthyGo(budget *policyv1.PodDisruptionBudget) bool {
	status := budget.Status
	return ptr.Deref(budget.Spec.UnhealthyPodEvictionPolicy, "") == policyv1.AlwaysAllow ||
		status.DesiredHealthy > 0 && status.CurrentHealthy >= status.DesiredHealthy
}

// Allowed is how many evictions a budget permits now. One that its controller has yet to look at permits none.
func Allowed(budget *policyv1.PodDisruptionBudget) int {
	if budget.Status.ObservedGeneration < budget.Generation {
		return 0
	}
	return int(max(0, budget.Status.DisruptionsAllowed))
}
