package diagnose

import (
	"context"
	"fmt"
	"slices"
	"strings"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/source"
	"headroom.internal/headroom/internal/model/workload"
	"headroom.internal/headroom/internal/state/leader"
	configv1 "headroom.internal/headroom/pkg/apis/config/v1"
)

// stopRejections says how the next pods of a rejected pod's controller can be made to wait instead of failing.
func (q *inquiry) stopRejections(ctx context.Context, pod *v1.Pod) (steps []answer.Advice) {
	owner, w := q.toChange(ctx, pod), q.workloadOf(ctx, pod)
	set := replicaSetOf(w, pod)
	if w != nil && w.Template.Spec.NodeName != "" {
		steps = append(steps, q.edit(owner, answer.DropNodeName,
			"Its template sets nodeName, so no scheduler checks it. Replace that with a nodeSelector, and the pods wait instead of failing."))
		return append(steps, q.shrink(ctx, set)...)
	}
	if set != nil && set.Template.Spec.NodeName != "" {
		return q.shrink(ctx, set)
	}
	if profile, served := q.ProfileFor(ctx, pod); served {
		if profile.NodeAdmission == configv1.Warn {
			steps = append(steps, answer.Enforce.Advise("Headroom is in warn mode in this namespace, so it lets these pods through. Enforce, and such pods wait instead of failing.",
				q.Kubectl("", "label", "namespace", pod.Namespace, names.ModeLabel+"="+string(configv1.Enforce), "--overwrite")))
		}
		return steps
	}

	scheduler := leader.Preferred(q.Profiles(ctx))
	steps = q.adopt(ctx, pod)
	if w == nil || w.Template.Spec.SchedulerName != scheduler {
		text := fmt.Sprintf("Set schedulerName: %s in its template, if Headroom's scheduler is installed. It keeps pods off a node that rejects them.", scheduler)
		if len(steps) > 0 {
			text = "Or s" + text[1:]
		}
		advice := q.edit(owner, answer.UseHeadroom, text)
		if w != nil && w.Ref() == owner && !immutable(owner) {
			advice.Command = q.kubectl("patch", owner, "--type=merge", "-p", fmt.Sprintf(`{"spec":{"template":{"spec":{"schedulerName":%q}}}}`, scheduler))
		}
		steps = append(steps, advice)
	}
	return append(steps, q.shrink(ctx, set)...)
}

// replicaSetOf is nil unless the workload is a Deployment whose ReplicaSet still makes pods like this one.
func replicaSetOf(w *source.Workload, pod *v1.Pod) *source.Workload {
	if w == nil || w.Kind != workload.Deployment {
		return nil
	}
	i := slices.IndexFunc(w.ReplicaSets, func(set *source.Workload) bool { return metav1.IsControlledBy(pod, set.Object) && set.Replicas > 0 })
	if i < 0 {
		return nil
	}
	return w.ReplicaSets[i]
}

// shrink stops an old ReplicaSet, which a Deployment scales down only as new pods become ready.
func (q *inquiry) shrink(ctx context.Context, set *source.Workload) []answer.Advice {
	if set == nil {
		return nil
	}
	ready := countReady(q.familyIn(ctx, set.Object.GetNamespace()).ByOwner[set.UID])
	if ready >= set.Wanted() {
		return nil
	}
	return []answer.Advice{answer.ShrinkOldReplicaSet.Advise(
		"With the template changed, scale the old ReplicaSet to the pods that it has ready. Otherwise it goes on making pods that fail, for as long as the new ones wait.",
		q.kubectl("scale", set.Ref(), fmt.Sprint("--replicas=", ready)))}
}

// adopt is offered unless it is known not to work. What the user may not read is no gap in the answer.
func (q *inquiry) adopt(ctx context.Context, pod *v1.Pod) []answer.Advice {
	if pod.Spec.SchedulerName != v1.DefaultSchedulerName || pod.Spec.SchedulingGroup != nil || pod.Namespace == metav1.NamespaceSystem {
		return nil
	}
	if namespace, err := q.CoreV1().Namespaces().Get(ctx, pod.Namespace, metav1.GetOptions{}); err == nil &&
		(namespace.Labels[names.AdoptLabel] == "true" || namespace.Labels[names.GuardLabel] == "off") {
		return nil
	}
	text := "Adopt the namespace. Headroom's guard then gives each new pod to Headroom's scheduler, which holds it instead. That needs no rollout, so it acts at once."
	adopts := func(hook registrationv1.MutatingWebhook) bool { return strings.HasPrefix(hook.Name, "adopt.") }
	switch guard, err := q.AdmissionregistrationV1().MutatingWebhookConfigurations().Get(ctx, names.Guard, metav1.GetOptions{}); {
	case apierrors.IsNotFound(err), err == nil && !slices.ContainsFunc(guard.Webhooks, adopts):
		return nil
	case err != nil:
		text += " It takes the guard to be installed, which could not be checked."
	}
	return []answer.Advice{answer.AdoptNamespace.Advise(text, q.Kubectl("", "label", "namespace", pod.Namespace, names.AdoptLabel+"=true", "--overwrite")).
		Risking("It applies to every new pod there that names no scheduler.")}
}
