package uninstall

import (
	"context"
	"fmt"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/installed"
	"headroom.internal/headroom/internal/cli/source"
	"headroom.internal/headroom/internal/model/scaleup"
)

// placeholderNamespace is one part or none. The placeholders go with it.
func placeholderNamespace(ctx context.Context, c *source.Cluster) (parts []part) {
	for _, namespace := range namespaces.named(ctx, c, "", names.ScaleUpNamespace) {
		if installed.ComponentOf(namespace) == installed.ScaleUp {
			parts = append(parts, namespace)
		}
	}
	return parts
}

// removeScaleUpMarks takes off nodes and pods what the scheduler wrote there when it asked for nodes.
// An annotation against consolidation would otherwise keep its node for as long as the pod lives.
func (r *remover) removeScaleUpMarks(ctx context.Context) error {
	denied := false
	failed := func(object metav1.Object, err error) {
		switch {
		case err == nil, apierrors.IsNotFound(err):
		case apierrors.IsForbidden(err):
			// Helm's hook has no such right once the feature has been turned off.
			denied = true
		default:
			r.Fail(fmt.Errorf("removing Headroom's marks from %s: %w", object.GetName(), err))
		}
	}
	nodes := partKind{resource: "nodes"}.client(r.Cluster, "")
	source.Each(ctx, r.Cluster, source.Read{Resource: "nodes"}, nodes.List, metav1.ListOptions{LabelSelector: names.NodeIDLabel},
		func(node *metav1.PartialObjectMetadata) {
			_, err := nodes.Patch(ctx, node.Name, types.MergePatchType, scaleup.LabelPatch(nil), metav1.PatchOptions{})
			failed(node, err)
		})
	r.EachPod(ctx, metav1.NamespaceAll, "", func(pod *v1.Pod) {
		patch := scaleup.Patch{Annotations: scaleup.Settings{}.Withdrawal(pod), EndStory: scaleup.StoryOf(pod).Stage != ""}
		if patch.Annotations != nil || patch.EndStory {
			_, err := r.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.StrategicMergePatchType, patch.For(pod), metav1.PatchOptions{}, "status")
			failed(pod, err)
		}
	})
	if denied {
		r.stuck = append(r.stuck, answer.Step{Text: "Some nodes or pods keep Headroom's label or annotations, which an administrator can remove.",
			Command: r.Kubectl("", "headroom", "uninstall", "--yes")})
	}
	return r.Err()
}
