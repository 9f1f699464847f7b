package diagnose

import (
	"context"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/kubernetes/pkg/controller"
	deploymentutil "k8s.io/kubernetes/pkg/controller/deployment/util"
	"k8s.io/utils/ptr"

	"headroom.internal/headroom/internal/cli/source"
	"headroom.internal/headroom/internal/model/workload"
)

// headcount is what matters here of one workload's pods.
type headcount struct {
	// live counts those that have neither ended nor been deleted, and ordinals are theirs under a StatefulSet.
	live     int
	ordinals []int64
	// newest is when its controller last created one.
	newest time.Time
}

// with counts one more pod.
func (h headcount) with(pod *v1.Pod) headcount {
	if pod.CreationTimestamp.After(h.newest) {
		h.newest = pod.CreationTimestamp.Time
	}
	if podutil.IsPodTerminal(pod) || pod.DeletionTimestamp != nil {
		return h
	}
	h.live++
	if _, ordinal, numbered := workload.Ordinal(pod.Name); numbered && controlledBy(pod, workload.StatefulSet) {
		h.ordinals = append(h.ordinals, ordinal)
	}
	return h
}

func controlledBy(pod *v1.Pod, kind workload.Kind) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	return owner != nil && owner.Kind == string(kind)
}

// progress is how far a workload is from what its spec asks for. It is the zero value once the workload has got there.
type progress struct {
	missing int
	// surplus counts the pods too many, but only if the controller is being refused.
	surplus int
	// updating tells that pods of an earlier template have yet to be replaced.
	updating bool
	// unseen tells that the controller has not got through the latest change of the spec.
	unseen bool
	// refusal is what the API server told the controller, unless that no longer applies.
	refusal string
}

// assess goes by the workload's pods and by its controller's own word. It reads Events only if something is amiss.
func assess(ctx context.Context, w *source.Workload, pods headcount, failures *source.Failures) (p progress) {
	if w.Object.GetDeletionTimestamp() != nil || managedElsewhere(w) {
		return p
	}
	p.missing = max(0, w.Wanted()-pods.live)
	surplus := max(0, pods.live-w.Wanted())
	switch o := w.Object.(type) {
	case *appsv1.Deployment:
		p.updating = !o.Spec.Paused && o.Status.UpdatedReplicas < max(w.Replicas, o.Status.Replicas)
		p.unseen = o.Status.ObservedGeneration < o.Generation
		if p != (progress{}) || surplus > 0 {
			p.refusal = deploymentRefusal(ctx, w, o, failures)
		}
		return p.withSurplus(surplus)
	case *appsv1.ReplicaSet, *v1.ReplicationController:
		p.refusal = replicaFailure(ctx, o, failures)
		return p.withSurplus(surplus)
	case *appsv1.StatefulSet:
		// A pod that a scale-down is to remove does not make up for one that is missing.
		first, _, end := w.Ordinals()
		p.missing = w.Wanted()
		for _, ordinal := range pods.ordinals {
			if first <= ordinal && ordinal < end {
				p.missing--
			}
		}
		p.updating = w.Plan.Strategy != workload.OnDelete && o.Status.UpdatedReplicas < min(o.Status.Replicas, w.Replicas)-w.Plan.Partition
		p.unseen = o.Status.ObservedGeneration < o.Generation
	case *appsv1.DaemonSet:
		p.missing = max(p.missing, int(o.Status.DesiredNumberScheduled-o.Status.CurrentNumberScheduled))
		p.updating = w.Plan.Strategy == workload.Rolling && o.Status.UpdatedNumberScheduled < o.Status.CurrentNumberScheduled
		p.unseen = o.Status.ObservedGeneration < o.Generation
	}
	// These kinds tell of a refusal only in an Event, which outlives its cause. A pod created since shows that to be gone.
	said := func(reason string) string {
		if event := failures.Latest(ctx, w.Object, reason); event != nil && !source.LastSeen(event).Time.Before(pods.newest) {
			return event.Message
		}
		return ""
	}
	if p != (progress{}) {
		p.refusal = said(controller.FailedCreatePodReason)
	}
	if p.refusal == "" && (surplus > 0 || p.updating) {
		p.refusal = said(controller.FailedDeletePodReason)
	}
	return p.withSurplus(surplus)
}

func (p progress) withSurplus(surplus int) progress {
	if p.refusal != "" && !p.updating {
		p.surplus = surplus
	}
	return p
}

// managedElsewhere tells of a Job that another controller runs, perhaps in another cluster.
func managedElsewhere(w *source.Workload) bool {
	job, ok := w.Object.(*batchv1.Job)
	return ok && ptr.Deref(job.Spec.ManagedBy, batchv1.JobControllerName) != batchv1.JobControllerName
}

func deploymentRefusal(ctx context.Context, w *source.Workload, d *appsv1.Deployment, failures *source.Failures) string {
	progressing := deploymentutil.GetDeploymentCondition(d.Status, appsv1.DeploymentProgressing)
	if progressing != nil && progressing.Reason == deploymentutil.FailedRSCreateReason {
		return progressing.Message
	}
	for _, set := range w.ReplicaSets {
		if refusal := replicaFailure(ctx, set.Object, failures); refusal != "" {
			return refusal
		}
	}
	// The controller copies this condition from the ReplicaSets, but not while the Deployment is paused.
	if c := deploymentutil.GetDeploymentCondition(d.Status, appsv1.DeploymentReplicaFailure); c != nil && c.Status == v1.ConditionTrue && !d.Spec.Paused {
		return c.Message
	}
	return ""
}

// replicaFailure is why a ReplicaSet or ReplicationController cannot create or delete pods, for as long as it cannot.
func replicaFailure(ctx context.Context, object source.Object, failures *source.Failures) (refusal string) {
	var since metav1.Time
	switch o := object.(type) {
	case *appsv1.ReplicaSet:
		for _, c := range o.Status.Conditions {
			if c.Type == appsv1.ReplicaSetReplicaFailure && c.Status == v1.ConditionTrue {
				refusal, since = c.Message, c.LastTransitionTime
			}
		}
	case *v1.ReplicationController:
		for _, c := range o.Status.Conditions {
			if c.Type == v1.ReplicationControllerReplicaFailure && c.Status == v1.ConditionTrue {
				refusal, since = c.Message, c.LastTransitionTime
			}
		}
	}
	if refusal == "" {
		return ""
	}
	// The condition keeps the first refusal, even once another has taken its place.
	if event := failures.Latest(ctx, object, controller.FailedCreatePodReason); event != nil && since.Before(source.LastSeen(event)) {
		return event.Message
	}
	return refusal
}

// timedOut is a Deployment's word that its rollout has passed its deadline, or else empty.
func timedOut(w *source.Workload) string {
	if d, ok := w.Object.(*appsv1.Deployment); ok {
		if c := deploymentutil.GetDeploymentCondition(d.Status, appsv1.DeploymentProgressing); c != nil && c.Reason == deploymentutil.TimedOutReason {
			return c.Message
		}
	}
	return ""
}

func jobFailure(w *source.Workload) *batchv1.JobCondition {
	if job, ok := w.Object.(*batchv1.Job); ok {
		for _, c := range job.Status.Conditions {
			if c.Type == batchv1.JobFailed && c.Status == v1.ConditionTrue {
				return &c
			}
		}
	}
	return nil
}
