package scaleup

import (
	v1 "k8s.io/api/core/v1"

	"headroom.internal/headroom/internal/base/names"
	configv1 "headroom.internal/headroom/pkg/apis/config/v1"
)

// protections are the annotations with which a pod keeps each autoscaler from removing its node.
var protections = map[configv1.Autoscaler]struct{ key, value string }{
	configv1.ClusterAutoscaler: {"cluster-autoscaler.kubernetes.io/safe-to-evict", "false"},
	configv1.Karpenter:         {"karpenter.sh/do-not-disrupt", "true"},
}

// CameFor tells whether a node was new when a pod that is now bound to it began to wait.
func CameFor(pod *v1.Pod, node *v1.Node) bool { return young(node, pod.CreationTimestamp.Time) }

// Protection is for a pod that fitted elsewhere by totals and needed a new node. Without it the autoscaler would
// evict the pod to save that node, and the pod would be held again. A pod's own choice is left as it is.
func (s Settings) Protection(pod *v1.Pod) map[string]*string {
	protection := protections[s.Autoscaler]
	if _, chosen := pod.Annotations[protection.key]; chosen || !s.On() || s.AllowConsolidation {
		return nil
	}
	return map[string]*string{protection.key: &protection.value, names.ProtectedAnnotation: &protection.key}
}

// Withdrawal removes the protection that Headroom gave a pod, unless these settings would give the same.
func (s Settings) Withdrawal(pod *v1.Pod) map[string]*string {
	for autoscaler, protection := range protections {
		if pod.Annotations[names.ProtectedAnnotation] != protection.key || autoscaler == s.Autoscaler && !s.AllowConsolidation {
			continue
		}
		changes := map[string]*string{names.ProtectedAnnotation: nil}
		if pod.Annotations[protection.key] == protection.value {
			changes[protection.key] = nil
		}
		return changes
	}
	return nil
}
