package diagnose

import (
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	daemonutil "k8s.io/kubernetes/pkg/controller/daemon/util"
	deploymentutil "k8s.io/kubernetes/pkg/controller/deployment/util"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/source"
	"headroom.internal/headroom/internal/model/rollout"
	"headroom.internal/headroom/internal/model/workload"
)

// adviseUndo offers a rollback where an update has left a workload short of pods, if a pod of the version before has a node.
func (q *inquiry) adviseUndo(ctx context.Context, f *answer.Finding, g *group) {
	w := q.workloadOf(ctx, g.pod)
	if len(f.Obstacles.Open) > 0 || w == nil || w.Plan.Strategy == workload.Never || superseded(w, g.pod) || !midUpdate(w) || q.TopOwner(ctx, w.Object) != nil {
		return
	}
	pods := slices.Clone(q.familyIn(ctx, g.pod.Namespace).ByOwner[w.UID])
	if running := slices.DeleteFunc(pods, func(pod *v1.Pod) bool { return !rollout.IsRunning(pod) }); len(running) >= w.Wanted() {
		return
	}
	history := q.History(ctx, w)
	if len(history) < 2 || workload.DigestOf(history[0].Template) != workload.DigestOf(w.Template) {
		return
	}
	if w.Kind == workload.DaemonSet {
		// The update took nothing from a node that joined after it.
		name, _ := daemonutil.GetTargetNodeName(g.pod) // No node has an empty name.
		if node, _ := q.nodes.Get(ctx, name); node == nil || node.CreationTimestamp.After(history[0].Created) {
			return
		}
	}
	before, undone := *w.Workload, *w
	before.Template, undone.Workload = history[1].Template, &before
	pod := q.successor(ctx, &undone, g.pod)
	simulator := q.Simulate(ctx, source.Scene{Pods: []*v1.Pod{pod}, Removable: map[types.UID]bool{g.pod.UID: true}})
	if simulator == nil || !simulator.Complete {
		return
	}
	open := simulator.Survey(ctx, pod).Open
	if q.Fail(simulator.Err()); len(open) == 0 {
		return
	}
	f.Next = append(f.Next, answer.UndoUpdate.Advise(fmt.Sprintf("To get the pod back, undo the update: one of revision %d has a node.", history[1].Number),
		q.kubectl("rollout undo", w.Ref(), fmt.Sprint("--to-revision=", history[1].Number))).
		Risking("All of the template's latest change is taken back, and applying the same files brings it again."))
	f.Next = append(f.Next, q.afterEdit(ctx, g)...)
}

// midUpdate tells a workload whose update has not finished from one that was scaled up later. A DaemonSet's status does not show that.
func midUpdate(w *source.Workload) bool {
	switch o := w.Object.(type) {
	case *appsv1.Deployment:
		progressing := deploymentutil.GetDeploymentCondition(o.Status, appsv1.DeploymentProgressing)
		return progressing != nil && progressing.Reason != deploymentutil.NewRSAvailableReason
	case *appsv1.StatefulSet:
		return o.Status.CurrentRevision != o.Status.UpdateRevision
	}
	return w.Kind == workload.DaemonSet
}

// superseded tells of a pod of an earlier template than its workload's, which may be nil.
func superseded(w *source.Workload, pod *v1.Pod) bool {
	if w == nil {
		return false
	}
	switch o := w.Object.(type) {
	case *appsv1.StatefulSet:
		return o.Status.UpdateRevision != "" && pod.Labels[appsv1.ControllerRevisionHashLabelKey] != o.Status.UpdateRevision
	case *appsv1.DaemonSet:
		generation, _ := daemonutil.GetTemplateGeneration(o) // It is nil if it cannot be read.
		return generation != nil && !daemonutil.IsPodUpdated(pod, "", generation)
	}
	set := replicaSetOf(w, pod)
	return set != nil && workload.DigestOf(set.Template) != workload.DigestOf(w.Template)
}
