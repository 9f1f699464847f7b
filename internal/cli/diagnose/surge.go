package diagnose

import (
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/source"
	"headroom.internal/headroom/internal/model/rollout"
	"headroom.internal/headroom/internal/model/workload"
	"headroom.internal/headroom/internal/simulate"
)

// adviseOnSurge is for a pod that has no node. It adds the old pods of its own workload that are in its way.
func (q *inquiry) adviseOnSurge(ctx context.Context, f *answer.Finding, pod *v1.Pod) {
	if len(f.Obstacles.Open) > 0 || !controlledBy(pod, workload.ReplicaSet) && !controlledBy(pod, workload.DaemonSet) {
		return
	}
	w := q.workloadOf(ctx, pod)
	if w == nil || withoutSurge(w.Workload) == nil {
		return
	}
	if set := replicaSetOf(w, pod); set != nil && workload.DigestOf(set.Template) != workload.DigestOf(w.Template) {
		return
	}
	course, curable := q.roll(ctx, w, pod)
	if len(course.Blockers) == 0 {
		return
	}
	f.Summary = fmt.Sprintf("The update of %s has stalled: %s, and no more old pods go until a new one runs. %s", w.Ref(), course.Blocked(), f.Summary)
	switch {
	case !curable:
	case f.Room != nil: // The steps that move pods follow the table of those moves.
		f.Next = append(f.Next, q.allowUnavailable(ctx, w))
	default:
		f.Next = slices.Insert(f.Next, 0, q.allowUnavailable(ctx, w))
	}
}

// roomForRaise adds the step without which a Deployment's pod with a higher limit would find no node beside the old one.
func (q *inquiry) roomForRaise(ctx context.Context, f *answer.Finding, w *source.Workload, raised *v1.Pod) {
	if w == nil || w.Kind != workload.Deployment || withoutSurge(w.Workload) == nil {
		return
	}
	next := *raised
	next.Labels = labels.Merge(raised.Labels, labels.Set{appsv1.DefaultDeploymentUniqueLabelKey: "next"})
	next.Spec.NodeName = w.Template.Spec.NodeName
	if course, curable := q.roll(ctx, w, &next); len(course.Blockers) > 0 {
		f.Evidence = append(f.Evidence, fmt.Sprintf("An update of %s would stall: %s.", w.Ref(), course.Blocked()))
		if curable {
			f.Next = append(f.Next, q.allowUnavailable(ctx, w))
		}
	}
}

// roll forecasts the rollout to pods like newest, and tells whether it would finish without a surge. The course is
// empty if no old pod is left, or if the nodes cannot be judged.
func (q *inquiry) roll(ctx context.Context, w *source.Workload, newest *v1.Pod) (course simulate.Course, curable bool) {
	pods := q.familyIn(ctx, newest.Namespace).ByOwner[w.UID]
	r := simulate.RolloutOf(w.Workload, newest, pods)
	if len(r.Old) == 0 || q.rolled[w.UID] {
		return course, false
	}
	q.rolled[w.UID] = true
	scene := source.Scene{Pods: []*v1.Pod{newest}, Removable: map[types.UID]bool{}}
	for _, pod := range pods {
		scene.Removable[pod.UID] = true
	}
	simulator := q.Simulate(ctx, scene)
	if simulator == nil || !simulator.Complete {
		return course, false
	}
	if course = simulator.Roll(ctx, r); len(course.Blockers) > 0 {
		r.Workload = withoutSurge(w.Workload)
		curable = simulator.Roll(ctx, r).Outcome == rollout.Finishes
	}
	q.Fail(simulator.Err())
	return course, curable
}

// withoutSurge is the workload as allowUnavailable leaves it. It is nil for one that never starts a new pod beside an old one.
func withoutSurge(w *workload.Workload) *workload.Workload {
	if w.Plan.Strategy != workload.Rolling || w.Kind != workload.Deployment && w.Kind != workload.DaemonSet {
		return nil
	}
	eased := *w
	eased.Plan.Surge, eased.Plan.Unavailable = intstr.FromInt32(0), intstr.FromInt32(1)
	if eased.Plan == w.Plan {
		return nil
	}
	return &eased
}

func (q *inquiry) allowUnavailable(ctx context.Context, w *source.Workload) answer.Advice {
	field, risk := "strategy", "It runs one pod short during each update."
	switch {
	case w.Kind == workload.DaemonSet:
		field, risk = "updateStrategy", "Each node in turn is without its pod for a moment."
	case w.Replicas == 1:
		risk = "It is down from when its only pod stops until the new one is ready."
	}
	const text = "Set maxUnavailable to 1 and maxSurge to 0, so that an old pod goes first and leaves its room to the new one."
	if owner := q.TopOwner(ctx, w.Object); owner != nil {
		return q.edit(*owner, answer.AllowUnavailable, text+" Do that through "+owner.String()+", whose operator would undo a change below it.").Risking(risk)
	}
	return answer.AllowUnavailable.Advise(text,
		q.kubectl("patch", w.Ref(), "--type=merge", "-p", `{"spec":{"`+field+`":{"rollingUpdate":{"maxSurge":0,"maxUnavailable":1}}}}`)).Risking(risk)
}
