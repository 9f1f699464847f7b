package source

import (
	"context"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/model/workload"
)

// Workload is a live Deployment, StatefulSet, DaemonSet, ReplicaSet or Job, or a ReplicationController modelled as a ReplicaSet.
type Workload struct {
	*workload.Workload
	Object Object
	// ReplicaSets are a Deployment's.
	ReplicaSets []*Workload
	// Managed marks a ReplicaSet that belongs to a Deployment.
	Managed bool
}

// Ref names the workload.
func (w *Workload) Ref() answer.Ref {
	ref := answer.Ref{Group: appsv1.GroupName, Kind: string(w.Kind), Namespace: w.Object.GetNamespace(), Name: w.Name}
	switch w.Object.(type) {
	case *batchv1.Job:
		ref.Group = batchv1.GroupName
	case *v1.ReplicationController:
		ref.Group, ref.Kind = v1.GroupName, "ReplicationController"
	}
	return ref
}

// Wanted is how many pods it should have now.
func (w *Workload) Wanted() int {
	switch o := w.Object.(type) {
	case *appsv1.DaemonSet:
		return int(o.Status.DesiredNumberScheduled)
	case *batchv1.Job:
		if slices.ContainsFunc(o.Status.Conditions, endsJob) {
			return 0
		}
		if o.Spec.Completions == nil && o.Status.Succeeded > 0 {
			return int(o.Status.Active) // Such a Job starts no more pods after its first success.
		}
	}
	return int(w.Replicas)
}

// endsJob tells of a Job that only waits for its last pods to stop.
func endsJob(c batchv1.JobCondition) bool {
	return c.Status == v1.ConditionTrue && (c.Type == batchv1.JobFailureTarget || c.Type == batchv1.JobSuccessCriteriaMet)
}

// EachWorkload visits the workloads of a namespace, or of all if it is empty, and tells whether it saw them all.
// Deployments come before ReplicaSets.
func (c *Cluster) EachWorkload(ctx context.Context, namespace string, visit func(Object)) bool {
	apps, whole := c.AppsV1(), true
	for _, kind := range []struct {
		name workload.Kind
		list Lister[runtime.Object]
	}{
		{workload.Deployment, untyped(apps.Deployments(namespace).List)},
		{workload.ReplicaSet, untyped(apps.ReplicaSets(namespace).List)},
		{workload.StatefulSet, untyped(apps.StatefulSets(namespace).List)},
		{workload.DaemonSet, untyped(apps.DaemonSets(namespace).List)},
		{workload.Job, untyped(c.BatchV1().Jobs(namespace).List)},
	} {
		read := Read{Resource: strings.ToLower(string(kind.name)) + "s", Namespace: namespace, Effect: "they are left out"}
		whole = Each(ctx, c, read, kind.list, metav1.ListOptions{}, visit) && whole
	}
	return whole
}

// NewWorkload reads an object that EachWorkload gave.
func NewWorkload(object Object) *Workload {
	object.SetManagedFields(nil)
	return &Workload{Workload: workload.Of(object), Object: object}
}

// Workloads reads the workloads of a namespace, and remembers their owners.
func (c *Cluster) Workloads(ctx context.Context, namespace string) (workloads []*Workload, whole bool) {
	deployments := map[string]*Workload{}
	whole = c.EachWorkload(ctx, namespace, func(object Object) {
		w := NewWorkload(object)
		c.Remember(w.Ref(), object)
		if w.Kind == workload.Deployment {
			deployments[string(w.UID)] = w
		} else if owner := metav1.GetControllerOfNoCopy(object); owner != nil && w.Kind == workload.ReplicaSet {
			if deployment := deployments[string(owner.UID)]; deployment != nil && deployment.Object.GetNamespace() == object.GetNamespace() {
				deployment.ReplicaSets, w.Managed = append(deployment.ReplicaSets, w), true
			}
		}
		workloads = append(workloads, w)
	})
	return workloads, whole
}

// EachReplicationController visits those of a namespace, or of all if it is empty.
func (c *Cluster) EachReplicationController(ctx context.Context, namespace string, visit func(*Workload)) {
	read := Read{Resource: "replicationcontrollers", Namespace: namespace, Effect: "they are left out"}
	Each(ctx, c, read, c.CoreV1().ReplicationControllers(namespace).List, metav1.ListOptions{}, func(rc *v1.ReplicationController) {
		set := &appsv1.ReplicaSet{ObjectMeta: rc.ObjectMeta,
			Spec: appsv1.ReplicaSetSpec{Replicas: rc.Spec.Replicas, Template: ptr.Deref(rc.Spec.Template, v1.PodTemplateSpec{})}}
		visit(&Workload{Workload: workload.Of(set), Object: rc})
	})
}

// EachCronJob visits those of a namespace, or of all if it is empty.
func (c *Cluster) EachCronJob(ctx context.Context, namespace string, visit func(*batchv1.CronJob)) {
	read := Read{Resource: "cronjobs", Namespace: namespace, Effect: "they are left out"}
	Each(ctx, c, read, c.BatchV1().CronJobs(namespace).List, metav1.ListOptions{}, visit)
}
