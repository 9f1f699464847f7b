package preview

import (
	"context"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
)

// GuardAnswers tells, by a dry run of a pod, whether the API server reaches the guard. The guard fails open, so nothing
// else shows that. An error means that the dry run was turned down for another reason, which tells nothing.
func GuardAnswers(ctx context.Context, client kubernetes.Interface, namespace string) (bool, error) {
	_, err := send(ctx, client, namespace, probe())
	if apierrors.HasStatusCause(err, podCause) {
		return true, nil
	}
	return false, err
}

func probe() *v1.Pod {
	return &v1.Pod{ObjectMeta: metav1.ObjectMeta{GenerateName: "headroom-probe-"}, Spec: v1.PodSpec{Containers: []v1.Container{{
		Name: "probe", Image: "probe",
		// What the strictest level of Pod Security asks for.
		SecurityContext: &v1.SecurityContext{
			RunAsNonRoot: new(true), AllowPrivilegeEscalation: new(false), Capabilities: &v1.Capabilities{Drop: []v1.Capability{"ALL"}},
			SeccompProfile: &v1.SeccompProfile{Type: v1.SeccompProfileTypeRuntimeDefault},
		},
	}}}}
}
