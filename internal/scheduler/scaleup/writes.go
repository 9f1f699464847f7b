package scaleup

import (
	"context"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/model/scaleup"
)

// writeTimeout keeps one request that hangs from ending all the work.
const writeTimeout = 30 * time.Second

// patchStatus writes annotations along with a condition, which the stock scheduler's right to a pod's status allows.
func (a *Asker) patchStatus(ctx context.Context, pod *v1.Pod, patch scaleup.Patch) error {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	_, err := a.handle.ClientSet().CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.StrategicMergePatchType, patch.For(pod), metav1.PatchOptions{}, "status")
	return unlessGone(err)
}

// label removes the label if id is nil.
func (a *Asker) label(ctx context.Context, node *v1.Node, id *string) error {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	_, err := a.handle.ClientSet().CoreV1().Nodes().Patch(ctx, node.Name, types.MergePatchType, scaleup.LabelPatch(id), metav1.PatchOptions{})
	return unlessGone(err)
}

func (a *Asker) create(ctx context.Context, placeholder *v1.Pod) (*v1.Pod, error) {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	return a.handle.ClientSet().CoreV1().Pods(names.ScaleUpNamespace).Create(ctx, placeholder, metav1.CreateOptions{})
}

func (a *Asker) delete(ctx context.Context, placeholder *v1.Pod) error {
	if placeholder.DeletionTimestamp != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	options := metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(placeholder.UID))}
	if err := a.handle.ClientSet().CoreV1().Pods(names.ScaleUpNamespace).Delete(ctx, placeholder.Name, options); !apierrors.IsConflict(err) {
		return unlessGone(err)
	}
	return nil // Another has taken its name.
}

func (a *Asker) announce(ctx context.Context, pod *v1.Pod, story scaleup.Story) {
	kind := v1.EventTypeNormal
	if !story.Stage.Hopeful() {
		kind = v1.EventTypeWarning
	}
	stepsTaken.WithLabelValues(string(story.Stage)).Inc()
	a.handle.EventRecorder().WithLogger(klog.FromContext(ctx)).Eventf(pod, nil, kind, string(story.Stage), "ScaleUp", "%s", story.Text)
}

func unlessGone(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
