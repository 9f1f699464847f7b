package diagnose

import (
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	daemonutil "k8s.io/kubernetes/pkg/controller/daemon/util"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/source"
	"headroom.internal/headroom/internal/cli/usage"
	"headroom.internal/headroom/internal/cli/words"
	"headroom.internal/headroom/internal/model/workload"
)

// curedByTemplate are the troubles that another template may not have.
var curedByTemplate = []answer.Cause{answer.Unschedulable, answer.NoScheduler, answer.Gated, answer.OOMKilled, answer.NotReady,
	answer.RuntimeUnsupported, answer.DevicesNotPrepared}

// outdated tells of an ailing pod of an earlier template that its controller will not replace. A StatefulSet's waits
// for the pod to be ready first, even after a rollback.
func (q *inquiry) outdated(ctx context.Context, pod *v1.Pod, cause answer.Cause) bool {
	if !slices.Contains(curedByTemplate, cause) || pod.DeletionTimestamp != nil || podutil.IsPodTerminal(pod) || podutil.IsPodReady(pod) ||
		!controlledBy(pod, workload.StatefulSet) && !controlledBy(pod, workload.DaemonSet) {
		return false
	}
	w, revision := q.workloadOf(ctx, pod), pod.Labels[appsv1.ControllerRevisionHashLabelKey]
	if w == nil || revision == "" {
		return false
	}
	if set, ok := w.Object.(*appsv1.StatefulSet); ok {
		_, ordinal, _ := usage.Ordinal(pod.Name)
		_, partition, end := w.Ordinals()
		return partition <= ordinal && ordinal < end && set.Status.UpdateRevision != "" && revision != set.Status.UpdateRevision
	}
	return w.Plan.Strategy == workload.OnDelete && slices.ContainsFunc(q.limitsOf(ctx, pod.Namespace).Revisions(ctx, w), func(r *workload.Revision) bool {
		return r.Key == revision && r.Digest != workload.DigestOf(w.Template)
	})
}

func (q *inquiry) wrongRevision(ctx context.Context, g *group) answer.Finding {
	pod, w := g.pod, q.workloadOf(ctx, g.pod)
	stale := fmt.Sprintf("%s is of the revision %s, which is no longer the template of %s, and its controller will not replace it.",
		pod.Name, pod.Labels[appsv1.ControllerRevisionHashLabelKey], w.Ref())
	if pod.Spec.NodeName == "" {
		if obstacles := q.survey(ctx, q.successor(ctx, w, pod)); obstacles != nil && len(obstacles.Open) == 0 {
			f := q.unschedulable(ctx, g, obstacles)
			f.Summary = stale + " The current template has no node either. " + f.Summary
			f.Next = append(f.Next, q.replacePods(g, "Once the template fits, delete %s."))
			return f
		}
	}
	f := g.finding("%s. %s", g.headline(g.count), stale)
	f.Cause, f.Evidence = answer.WrongRevision, exits(pod)
	if w.Kind == workload.StatefulSet && w.Plan.Strategy == workload.Rolling {
		f.Evidence = append(f.Evidence, "A StatefulSet's update, or its rollback, goes on only once its pods are ready.")
	}
	if waiting := firstWaiting(pod); waiting != nil {
		f.Evidence = append(f.Evidence, fmt.Sprintf("Container %s is waiting: %s.", waiting.Name, waiting.State.Waiting.Reason))
	}
	f.Next = append(f.Next, q.replacePods(g, "Delete %s, to be made anew from the current template. Volume claims stay."))
	return f
}

// successor is the pod that the controller would create in place of this one.
func (q *inquiry) successor(ctx context.Context, w *source.Workload, pod *v1.Pod) *v1.Pod {
	next := q.limitsOf(ctx, pod.Namespace).Rules(ctx, &w.Template.Spec).Pod(w.Template)
	next.Namespace, next.Name, next.UID, next.OwnerReferences = pod.Namespace, pod.Name, pod.UID, pod.OwnerReferences
	next.Spec.Volumes = w.Volumes(next.Spec.Volumes, pod.Name)
	if node, err := daemonutil.GetTargetNodeName(pod); err == nil && w.Kind == workload.DaemonSet {
		next.Spec.Affinity = daemonutil.ReplaceDaemonSetPodNodeNameNodeAffinity(next.Spec.Affinity, node)
		daemonutil.AddOrUpdateDaemonPodTolerations(&next.Spec)
	}
	return next
}

// survey is nil if the nodes cannot be judged.
func (q *inquiry) survey(ctx context.Context, pod *v1.Pod) *answer.Obstacles {
	simulator := q.Simulate(ctx, source.Scene{Pods: []*v1.Pod{pod}})
	if simulator == nil || !simulator.Complete {
		return nil
	}
	obstacles := answer.NewObstacles(simulator.Survey(ctx, pod))
	q.Fail(simulator.Err())
	return obstacles
}

// replacePods advises deleting the group's pods that are not ready, or else only one, so that nothing that serves goes all at once.
func (q *inquiry) replacePods(g *group, format string) answer.Advice {
	pods := g.unready
	if len(pods) == 0 {
		pods = []string{g.pod.Name}
	}
	advice := answer.ReplacePod.Advise(fmt.Sprintf(format, words.AFew(pods)), q.Kubectl(g.pod.Namespace, append([]string{"delete", "pod"}, pods...)...))
	if g.pod.Spec.NodeName != "" {
		return advice.Risking("Whatever still runs in it is stopped.")
	}
	return advice
}
