package diagnose

import (
	"context"
	"fmt"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/source"
	"headroom.internal/headroom/internal/model/workload"
)

// toChange is the object whose spec decides the pod's: its topmost owner, or the pod itself.
func (q *inquiry) toChange(ctx context.Context, pod *v1.Pod) answer.Ref {
	if owner := q.TopOwner(ctx, pod); owner != nil {
		return *owner
	}
	return answer.PodRef(pod)
}

// workloadOf is the topmost built-in workload above the pod, or nil.
func (q *inquiry) workloadOf(ctx context.Context, pod *v1.Pod) *source.Workload {
	if metav1.GetControllerOfNoCopy(pod) == nil {
		return nil
	}
	q.workloadsIn(ctx, pod.Namespace)
	for _, owner := range slices.Backward(q.KnownOwners(pod)) {
		if w := q.byOwner[owner]; w != nil {
			return w
		}
	}
	return nil
}

func (q *inquiry) workloadsIn(ctx context.Context, namespace string) []*source.Workload {
	workloads, known := q.namespaceWorkloads[namespace]
	if !known {
		workloads, _ = q.Workloads(ctx, namespace)
		q.namespaceWorkloads[namespace] = workloads
		for _, w := range workloads {
			q.byOwner[source.Owner{Ref: w.Ref(), UID: w.UID}] = w
		}
	}
	return workloads
}

// familyIn is all of a namespace's pods that have not ended, where q.family has only the subject's.
func (q *inquiry) familyIn(ctx context.Context, namespace string) *source.Family {
	if q.families[namespace] == nil {
		q.workloadsIn(ctx, namespace) // It is through these that a pod is traced to its Deployment.
		family := &source.Family{}
		q.EachPod(ctx, namespace, "", func(pod *v1.Pod) {
			if !podutil.IsPodTerminal(pod) {
				family.Add(q.Cluster, source.Trim(pod))
			}
		})
		q.families[namespace] = family
	}
	return q.families[namespace]
}

// immutable tells of the kinds whose pod spec cannot be edited.
func immutable(owner answer.Ref) bool {
	return owner.Kind == "Pod" && owner.Group == v1.GroupName || owner.Kind == "Job" && owner.Group == batchv1.GroupName
}

// edit advises a change to the pod spec in owner, for which only the user knows the values.
func (q *inquiry) edit(owner answer.Ref, remedy answer.Remedy, text string) answer.Advice {
	if immutable(owner) {
		return remedy.Advise(fmt.Sprintf("%s The spec of a %s cannot be edited, so delete it and create it again.", text, owner.Kind), "")
	}
	return remedy.Advise(text, q.kubectl("edit", owner))
}

// afterEdit is what it takes for a new template to reach the group's pods, where their controller will not see to that.
func (q *inquiry) afterEdit(ctx context.Context, g *group) []answer.Advice {
	w := q.workloadOf(ctx, g.pod)
	if w == nil || podutil.IsPodTerminal(g.pod) || immutable(q.toChange(ctx, g.pod)) {
		return nil
	}
	switch {
	case w.Kind == workload.Job:
		return []answer.Advice{answer.ReplacePod.Advise("Then delete the Job, which keeps the template that it started with.", q.kubectl("delete", w.Ref())).
			Risking("This run is given up.")}
	case w.Kind == workload.ReplicaSet, w.Plan.Strategy == workload.OnDelete:
		return []answer.Advice{q.replacePods(g, "Then delete %s: its controller does not replace pods when its template changes.")}
	case w.Kind == workload.StatefulSet:
		return []answer.Advice{q.replacePods(g, "Then delete %s, unless replaced by then: a StatefulSet's update waits for every pod to be ready.")}
	}
	return nil
}
