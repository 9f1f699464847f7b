package preview

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	authorizationv1 "k8s.io/api/authorization/v1"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/base/quantities"
)

// FieldManager marks a dry run as a preview. Unlike a label, it is out of reach of whatever mutates the pod.
const FieldManager = "headroom-preview"

// podCause is the type of the cause in which a denial carries the pod.
const podCause metav1.CauseType = names.Group + "/pod"

// Reply is how a validating webhook hands a previewed pod back. Quota is checked after webhooks, with no credit for
// the pod that is to be replaced, so just when room is tight a dry run that went on would return no pod.
func Reply(pod *v1.Pod) (*metav1.StatusDetails, error) {
	encoded, err := json.Marshal(v1.Pod{Spec: pod.Spec})
	return &metav1.StatusDetails{Causes: []metav1.StatusCause{{Type: podCause, Message: string(encoded)}}}, err
}

// dryRun returns the draft as quota would see it.
func dryRun(ctx context.Context, client kubernetes.Interface, draft *v1.Pod) (*v1.Pod, error) {
	pod, err := send(ctx, client, draft.Namespace, draft)
	if cause, found := apierrors.StatusCause(err, podCause); found {
		pod = &v1.Pod{}
		err = quantities.Unmarshal([]byte(cause.Message), pod)
	}
	if apierrors.IsAlreadyExists(err) && draft.Name != "" {
		// Without the guard, the dry run gets as far as the name of the pod that is to be replaced.
		unnamed := *draft
		unnamed.Name = ""
		return dryRun(ctx, client, &unnamed)
	}
	if err != nil {
		return nil, fmt.Errorf("a dry run of its pod failed: %w", err)
	}
	return pod, nil
}

// blamesPod tells whether the API server turned the pod down, as opposed to failing or turning the caller down.
func blamesPod(ctx context.Context, client kubernetes.Interface, namespace string, err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || status.Status().Code != http.StatusForbidden {
		return apierrors.IsInvalid(err)
	}
	review, err := client.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, &authorizationv1.SelfSubjectAccessReview{
		Spec: authorizationv1.SelfSubjectAccessReviewSpec{
			ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: "create", Resource: "pods", Namespace: namespace},
		},
	}, metav1.CreateOptions{})
	return err == nil && review.Status.Allowed
}

func send(ctx context.Context, client kubernetes.Interface, namespace string, pod *v1.Pod) (*v1.Pod, error) {
	return client.CoreV1().Pods(namespace).Create(ctx, pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}, FieldManager: FieldManager})
}
