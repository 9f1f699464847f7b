package apply

import (
	"context"
	"fmt"
	"strings"
	"sync"

	v1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	security "k8s.io/pod-security-admission/api"
	"k8s.io/pod-security-admission/policy"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/manifest"
)

// tryPods is why the workload's controller could not create a pod. A workload itself only draws a warning for that.
func (r *Review) tryPods(ctx context.Context, w *manifest.Workload) (refusal string) {
	pod := w.Draft(w.Ref.Namespace, nil)
	pod.Name = "" // A StatefulSet's may be taken.
	switch {
	case w.Set != nil:
		// An operator completes its pods, so a dry run of the template would prove nothing. It may add what the
		// restricted level asks for, but hardly takes away what the baseline forbids.
		level := enforced(r.namespaceLabels(ctx, pod.Namespace))
		if level.Level == security.LevelRestricted {
			level.Level = security.LevelBaseline
		}
		return violation(level, pod)
	case r.cluster.Saved != nil:
		r.skip(w.Ref, fromSnapshot)
		return r.checkPod(ctx, pod)
	}
	_, err := r.cluster.CoreV1().Pods(pod.Namespace).Create(ctx, pod, metav1.CreateOptions{DryRun: dryRunAll})
	switch v := r.weigh(answer.Ref{Kind: "Pod", Namespace: pod.Namespace}, err); {
	case v.doubt != "":
		r.skip(w.Ref, v.doubt)
		return r.checkPod(ctx, pod)
	case v.overQuota, byLimitRange.MatchString(v.refusal):
		return "" // The forecast says more about these.
	case v.refusal == "" && r.relabels(pod.Namespace):
		return violation(enforced(r.namespaceLabels(ctx, pod.Namespace)), pod)
	case apierrors.IsForbidden(err):
		// The name of the draft would only confuse.
		if _, reason, found := strings.Cut(v.refusal, " is forbidden: "); found {
			return reason
		}
		fallthrough
	default:
		return v.refusal
	}
}

// checkPod stands in for a dry run. It knows no webhook or policy, and no exemption from Pod Security.
func (r *Review) checkPod(ctx context.Context, pod *v1.Pod) string {
	var needed []answer.Ref
	// The cluster makes the default account and the system's classes by itself.
	if name := pod.Spec.ServiceAccountName; name != "default" {
		needed = append(needed, answer.Ref{Kind: "ServiceAccount", Namespace: pod.Namespace, Name: name})
	}
	if name := pod.Spec.PriorityClassName; !strings.HasPrefix(name, "system-") {
		needed = append(needed, answer.Ref{Group: schedulingv1.GroupName, Kind: "PriorityClass", Name: name})
	}
	if name := pod.Spec.RuntimeClassName; name != nil {
		needed = append(needed, answer.Ref{Group: nodev1.GroupName, Kind: "RuntimeClass", Name: *name})
	}
	for _, ref := range needed {
		if r.missing(ctx, ref) {
			return fmt.Sprintf("the %s %s is neither in the files nor in the cluster", ref.Kind, ref.Name)
		}
	}
	return violation(enforced(r.namespaceLabels(ctx, pod.Namespace)), pod)
}

// enforced is the level of Pod Security that a namespace's labels ask for.
func enforced(labels map[string]string) security.LevelVersion {
	open := security.LevelVersion{Level: security.LevelPrivileged, Version: security.LatestVersion()}
	// A label that cannot be read counts as the strictest level, here as in the API server.
	levels, _ := security.PolicyToEvaluate(labels, security.Policy{Enforce: open, Audit: open, Warn: open})
	return levels.Enforce
}

var podSecurity = sync.OnceValue(func() policy.Evaluator {
	evaluator, _ := policy.NewEvaluator(policy.DefaultChecks(), nil) // Fails only on checks that are not upstream's.
	return evaluator
})

func violation(level security.LevelVersion, pod *v1.Pod) string {
	result := policy.AggregateCheckResults(podSecurity().EvaluatePod(level, &pod.ObjectMeta, &pod.Spec))
	if result.Allowed {
		return ""
	}
	return fmt.Sprintf("violates PodSecurity %q: %s", level.String(), result.ForbiddenDetail())
}
