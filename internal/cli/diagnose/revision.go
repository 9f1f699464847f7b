package diagnose

import (
	"context"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	daemonutil "k8s.io/kubernetes/pkg/controller/daemon/util"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/source"
	"headroom.internal/headroom/internal/cli/words"
	"headroom.internal/headroom/internal/model/rollout"
	"headroom.internal/headroom/internal/model/workload"
)

// curedByTemplate are the troubles that another template may not have.
var curedByTemplate = []answer.Cause{answer.Unschedulable, answer.NoScheduler, answer.Gated, answer.OOMKilled, answer.NotReady,
	answer.RuntimeUnsupported, answer.DevicesNotPrepared}

// outdated tells of an ailing pod of an earlier template that its controller will not replace. An ordered
// StatefulSet's waits for the pod to be ready first, even after a rollback.
func (q *inquiry) outdated(ctx context.Context, pod *v1.Pod, cause answer.Cause) bool {
	if !slices.Contains(curedByTemplate, cause) || pod.DeletionTimestamp != nil || podutil.IsPodTerminal(pod) || podutil.IsPodReady(pod) ||
		!controlledBy(pod, workload.StatefulSet) && !controlledBy(pod, workload.DaemonSet) {
		return false
	}
	w := q.workloadOf(ctx, pod)
	return w != nil && q.ofEarlierTemplate(ctx, w, pod)
}

// ofEarlierTemplate leaves out a pod that would come back as it is, and one that its controller replaces anyway.
func (q *inquiry) ofEarlierTemplate(ctx context.Context, w *source.Workload, pod *v1.Pod) bool {
	revision := pod.Labels[appsv1.ControllerRevisionHashLabelKey]
	if revision == "" {
		return false
	}
	if set, ok := w.Object.(*appsv1.StatefulSet); ok {
		_, ordinal, _ := workload.Ordinal(pod.Name)
		_, partition, end := w.Ordinals()
		stays := w.Plan.Strategy == workload.OnDelete || w.Plan.AwaitsReadiness()
		return stays && partition <= ordinal && ordinal < end && set.Status.UpdateRevision != "" && revision != set.Status.UpdateRevision
	}
	return w.Plan.Strategy == workload.OnDelete && slices.ContainsFunc(q.limitsOf(ctx, pod.Namespace).Revisions(ctx, w), func(r *workload.Revision) bool {
		return r.Key == revision && r.Digest != workload.DigestOf(w.Template)
	})
}

// revisionFindings is about the groups of outdated pods. A pod that has a node may yet recover, so if its successor
// would fare no better it is left to be explained by its own symptom.
func (q *inquiry) revisionFindings(ctx context.Context) (findings []answer.Finding) {
	var outdated []*group
	scene := source.Scene{Removable: map[types.UID]bool{}}
	for _, g := range q.groups {
		if g.outdated {
			outdated, scene.Pods = append(outdated, g), append(scene.Pods, q.successor(ctx, q.workloadOf(ctx, g.pod), g.pod))
			scene.Removable[g.pod.UID] = true
		}
	}
	if len(outdated) == 0 {
		return nil
	}
	simulator := q.Simulate(ctx, scene)
	if simulator == nil {
		return nil
	}
	for i, g := range outdated {
		w, placed := q.workloadOf(ctx, g.pod), g.pod.Spec.NodeName != ""
		var obstacles *answer.Obstacles
		if simulator.Complete {
			simulator.Trial(func() {
				if placed {
					simulator.Remove(ctx, g.pod)
				}
				obstacles = answer.NewObstacles(simulator.Survey(ctx, scene.Pods[i]))
			})
		}
		switch noNode := obstacles != nil && len(obstacles.Open) == 0; {
		case placed && (noNode || q.templateFails(ctx, w)):
			g.outdated = false
		case noNode:
			f := q.unschedulable(ctx, g, obstacles)
			f.Summary = stale(g.pod, w) + " The current template has no node either. " + f.Summary
			f.Next = append(f.Next, q.replacePods(g, "Once the template fits, delete %s."))
			findings = append(findings, f)
		default:
			findings = append(findings, q.wrongRevision(g, w, obstacles != nil))
		}
	}
	q.Fail(simulator.Err())
	return findings
}

// templateFails tells that quota refuses the pods of a workload's current template, or that one of them is not ready.
func (q *inquiry) templateFails(ctx context.Context, w *source.Workload) bool {
	namespace := w.Object.GetNamespace()
	family := q.familyIn(ctx, namespace)
	ailing := func(pod *v1.Pod) bool { return !podutil.IsPodReady(pod) && !q.ofEarlierTemplate(ctx, w, pod) }
	return slices.ContainsFunc(family.ByOwner[w.UID], ailing) ||
		rollout.Ahead(w.Workload, q.limitsOf(ctx, namespace).State(ctx, w.Workload, w, family.Bearing(w.UID))).Outcome != rollout.Finishes
}

func stale(pod *v1.Pod, w *source.Workload) string {
	return fmt.Sprintf("%s is of the revision %s, which is no longer the template of %s, and its controller will not replace it.",
		pod.Name, pod.Labels[appsv1.ControllerRevisionHashLabelKey], w.Ref())
}

func (q *inquiry) wrongRevision(g *group, w *source.Workload, nodesChecked bool) answer.Finding {
	f := g.finding("%s. %s", g.headline(g.count), stale(g.pod, w))
	f.Cause, f.Evidence = answer.WrongRevision, exits(g.pod)
	if w.Kind == workload.StatefulSet && w.Plan.AwaitsReadiness() {
		f.Evidence = append(f.Evidence, "A StatefulSet's update, or its rollback, goes on only once its pods are ready.")
	}
	if waiting := firstWaiting(g.pod); waiting != nil {
		f.Evidence = append(f.Evidence, fmt.Sprintf("Container %s is waiting: %s.", waiting.Name, waiting.State.Waiting.Reason))
	}
	advice := q.replacePods(g, "Delete %s, to be made anew from the current template.")
	if !nodesChecked {
		advice.Risk = strings.TrimSpace(advice.Risk + " Whether a node has room for the current template could not be checked.")
	}
	f.Next = append(f.Next, advice)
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

// replacePods advises deleting the group's pods that are not ready, or else only one, so that nothing that serves goes all at once.
func (q *inquiry) replacePods(g *group, format string) answer.Advice {
	pods := g.unready
	if len(pods) == 0 {
		pods = []string{g.pod.Name}
	}
	advice := answer.ReplacePod.Advise(fmt.Sprintf(format, words.AFew(pods)), q.Kubectl(g.pod.Namespace, append([]string{"delete", "pod"}, pods...)...))
	if g.pod.Spec.NodeName != "" {
		return advice.Risking("Whatever still runs in it is stopped, and the data in its emptyDir and ephemeral volumes is lost.")
	}
	return advice
}
