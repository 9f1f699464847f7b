package evict

import (
	"bytes"
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"headroom.internal/headroom/internal/cli/source"
	"headroom.internal/headroom/internal/model/admission"
)

// resident is a pod on a node that has not ended.
type resident struct {
	*v1.Pod
	// pinned tells that the pod was created with its node's name, as its successor will be.
	pinned bool
}

// residentsOf reads the pods of some nodes, and tells whether it saw them all.
func residentsOf(ctx context.Context, c *source.Cluster, nodes []string) (residents []resident, whole bool) {
	for _, node := range nodes {
		whole := c.EachPod(ctx, "", "spec.nodeName="+node, func(pod *v1.Pod) {
			if !podutil.IsPodTerminal(pod) {
				residents = append(residents, resident{source.Trim(pod), namedItsNode(pod)})
			}
		})
		if !whole {
			return nil, false
		}
	}
	return residents, true
}

// namedItsNode goes by who has set the field: a binding leaves no such record. That works for any kind of controller.
func namedItsNode(pod *v1.Pod) bool {
	return admission.PinnedTo(pod) == "" && slices.ContainsFunc(pod.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
		return entry.FieldsV1 != nil && bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(`"f:nodeName"`))
	})
}

func controlledBy(pod *v1.Pod, apiVersion, kind string) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	return owner != nil && owner.APIVersion == apiVersion && owner.Kind == kind
}

func hasEmptyDir(pod *v1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.Volumes, func(v v1.Volume) bool { return v.EmptyDir != nil })
}

// runsToCompletion tells that an eviction throws away the work that the pod has done.
func runsToCompletion(pod *v1.Pod) bool {
	return pod.Spec.RestartPolicy == v1.RestartPolicyNever || pod.Spec.RestartPolicy == v1.RestartPolicyOnFailure
}
