package objects

import (
	v1 "k8s.io/api/core/v1"
)

// Prefer makes schedulers try one node before the others.
func Prefer(node string) *v1.Affinity {
	return &v1.Affinity{NodeAffinity: &v1.NodeAffinity{PreferredDuringSchedulingIgnoredDuringExecution: []v1.PreferredSchedulingTerm{{
		Weight: 100,
		Preference: v1.NodeSelectorTerm{MatchExpressions: []v1.NodeSelectorRequirement{
			{Key: v1.LabelHostname, Operator: v1.NodeSelectorOpIn, Values: []string{node}},
		}},
	}}}}
}

// Running reports whether a pod runs and is not being deleted.
func Running(pod *v1.Pod) bool {
	return pod.Status.Phase == v1.PodRunning && pod.DeletionTimestamp == nil
}

// HeldBecause is a scheduler's message on a pod that it has not placed, or empty.
func HeldBecause(pod *v1.Pod) string {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == v1.PodScheduled && condition.Status == v1.ConditionFalse && pod.Spec.NodeName == "" {
			return condition.Message
		}
	}
	return ""
}
