package admission

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubelettypes "k8s.io/kubernetes/pkg/kubelet/types"

	"headroom.internal/headroom/internal/base/names"
)

// PinnedTo is the node that a pod named before the guard handed it to the scheduler, or empty for any other pod.
// The annotation counts only beside the affinity that ties the pod to that node, so that it gives no more than nodeName does.
func PinnedTo(pod *v1.Pod) string {
	node, required := pod.Annotations[names.PinnedAnnotation], RequiredNodes(pod.Spec.Affinity)
	if node == "" || required == nil {
		return ""
	}
	for _, term := range required.NodeSelectorTerms {
		if reachesBeyond(term, node) {
			return ""
		}
	}
	return node
}

// TiedTo narrows an affinity, which may be nil, to the one that PinnedTo looks for. The kubelet enforces the pod's own
// terms, so they stay.
func TiedTo(node string, own *v1.NodeAffinity) *v1.NodeAffinity {
	tied := &v1.NodeAffinity{}
	if own != nil {
		tied = own.DeepCopy()
	}
	required := tied.RequiredDuringSchedulingIgnoredDuringExecution
	if required == nil {
		tied.RequiredDuringSchedulingIgnoredDuringExecution = &v1.NodeSelector{
			NodeSelectorTerms: []v1.NodeSelectorTerm{{MatchFields: []v1.NodeSelectorRequirement{nameIs(node)}}},
		}
		return tied
	}
	for i, term := range required.NodeSelectorTerms {
		if reachesBeyond(term, node) {
			required.NodeSelectorTerms[i].MatchFields = append(term.MatchFields, nameIs(node))
		}
	}
	return tied
}

func nameIs(node string) v1.NodeSelectorRequirement {
	return v1.NodeSelectorRequirement{Key: metav1.ObjectNameField, Operator: v1.NodeSelectorOpIn, Values: []string{node}}
}

// reachesBeyond tells whether a term could match another node than that one. An empty term matches none.
func reachesBeyond(term v1.NodeSelectorTerm, node string) bool {
	name := nameIs(node)
	ties := func(r v1.NodeSelectorRequirement) bool {
		return r.Key == name.Key && r.Operator == name.Operator && slices.Equal(r.Values, name.Values)
	}
	return len(term.MatchExpressions)+len(term.MatchFields) > 0 && !slices.ContainsFunc(term.MatchFields, ties)
}

// ComesWithNode tells whether a pod is static or a DaemonSet's, so that a node like its own would have one too.
func ComesWithNode(pod *v1.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	return kubelettypes.IsMirrorPod(pod) || owner != nil && owner.Kind == "DaemonSet"
}

// RequiredNodes is the required node affinity, or nil if there is none.
func RequiredNodes(affinity *v1.Affinity) *v1.NodeSelector {
	if affinity == nil || affinity.NodeAffinity == nil {
		return nil
	}
	return affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
}
