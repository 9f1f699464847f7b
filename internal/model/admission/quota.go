package admission

import (
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ExemptFromQuota tells whether a pod is placed even while its namespace is over a quota. A node does not work
// without its critical and DaemonSet pods, and a pinned pod would have met no scheduler.
func ExemptFromQuota(pod *v1.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	return Critical(pod) || owner != nil && owner.Kind == "DaemonSet" || pod.Spec.NodeName != "" || PinnedTo(pod) != ""
}
