// Package workload reads what Deployments, StatefulSets, DaemonSets, ReplicaSets and Jobs have in common:
// a template, a number of pods, a plan for replacing them, and the templates that they have had.
package workload

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	appsdefaults "k8s.io/kubernetes/pkg/apis/apps/v1"
	batchdefaults "k8s.io/kubernetes/pkg/apis/batch/v1"
	"k8s.io/utils/ptr"
)

// Kind is a kind of workload, as the API spells it.
type Kind string

// The kinds.
const (
	Deployment  Kind = "Deployment"
	StatefulSet Kind = "StatefulSet"
	DaemonSet   Kind = "DaemonSet"
	ReplicaSet  Kind = "ReplicaSet"
	Job         Kind = "Job"
	// Operated is a set of like pods that an operator keeps for a custom resource.
	Operated Kind = "Operated"
)

// Workload is what matters here of a Deployment, StatefulSet, DaemonSet, ReplicaSet or Job, or of an operator's pods.
type Workload struct {
	Kind Kind
	Name string
	UID  types.UID
	// Replicas is how many pods it wants at once. A DaemonSet's depend on the nodes, so it has none here.
	Replicas int32
	// Suspended is how many it would want, if it were not suspended or stopped.
	Suspended int32
	Template  *v1.PodTemplateSpec
	// Claims are templates of the volume claims that each pod gets, and that outlive it.
	Claims []v1.PersistentVolumeClaim
	Plan   Plan
	// Scheduled marks a Job that a CronJob has yet to create.
	Scheduled bool
	// Custom is the kind of an Operated workload's custom resource.
	Custom schema.GroupVersionKind
}

// Plan is how the controller replaces pods. Changing it can start a rollout, just as changing the template can.
type Plan struct {
	Strategy           Strategy
	Surge, Unavailable intstr.IntOrString
	// The rest is for StatefulSets.
	Partition, FirstOrdinal int32
	Parallel                bool
}

// AwaitsReadiness tells whether a StatefulSet with this plan goes on only once its pods are ready, its old ones too.
func (p Plan) AwaitsReadiness() bool { return p.Strategy == Rolling && !p.Parallel }

// Strategy is the order in which a controller deletes old pods and creates new ones.
type Strategy int

// The strategies. A paused Deployment, a ReplicaSet and a Job Never replace pods.
const (
	Never Strategy = iota
	Rolling
	Recreate
	OnDelete
)

// Of reads an object, which need not have its defaults yet. It returns nil for any other kind.
func Of(object runtime.Object) *Workload {
	switch o := object.DeepCopyObject().(type) {
	case *appsv1.Deployment:
		return ofDeployment(o)
	case *appsv1.StatefulSet:
		return ofStatefulSet(o)
	case *appsv1.DaemonSet:
		return ofDaemonSet(o)
	case *appsv1.ReplicaSet:
		appsdefaults.SetObjectDefaults_ReplicaSet(o)
		return &Workload{Kind: ReplicaSet, Name: o.Name, UID: o.UID, Replicas: *o.Spec.Replicas, Template: &o.Spec.Template}
	case *batchv1.Job:
		return ofJob(o)
	}
	return nil
}

func ofDeployment(d *appsv1.Deployment) *Workload {
	appsdefaults.SetObjectDefaults_Deployment(d)
	w := &Workload{Kind: Deployment, Name: d.Name, UID: d.UID, Replicas: *d.Spec.Replicas, Template: &d.Spec.Template}
	switch s := d.Spec.Strategy; {
	case d.Spec.Paused:
	case s.Type == appsv1.RecreateDeploymentStrategyType:
		w.Plan.Strategy = Recreate
	case s.Type == appsv1.RollingUpdateDeploymentStrategyType:
		w.Plan = Plan{Strategy: Rolling, Surge: *s.RollingUpdate.MaxSurge, Unavailable: *s.RollingUpdate.MaxUnavailable}
	}
	return w
}

func ofStatefulSet(s *appsv1.StatefulSet) *Workload {
	appsdefaults.SetObjectDefaults_StatefulSet(s)
	p := Plan{Parallel: s.Spec.PodManagementPolicy == appsv1.ParallelPodManagement}
	if s.Spec.Ordinals != nil {
		p.FirstOrdinal = s.Spec.Ordinals.Start
	}
	switch s.Spec.UpdateStrategy.Type {
	case appsv1.OnDeleteStatefulSetStrategyType:
		p.Strategy = OnDelete
	case appsv1.RecreateStatefulSetStrategyType:
		p.Strategy = Recreate
	case appsv1.RollingUpdateStatefulSetStrategyType:
		p.Strategy, p.Unavailable = Rolling, intstr.FromInt32(1)
		// A server that does not honour maxUnavailable drops the field.
		if r := s.Spec.UpdateStrategy.RollingUpdate; r != nil {
			p.Partition, p.Unavailable = ptr.Deref(r.Partition, 0), ptr.Deref(r.MaxUnavailable, p.Unavailable)
		}
	}
	return &Workload{
		Kind: StatefulSet, Name: s.Name, UID: s.UID, Replicas: *s.Spec.Replicas, Template: &s.Spec.Template,
		Claims: s.Spec.VolumeClaimTemplates, Plan: p,
	}
}

func ofDaemonSet(d *appsv1.DaemonSet) *Workload {
	appsdefaults.SetObjectDefaults_DaemonSet(d)
	w := &Workload{Kind: DaemonSet, Name: d.Name, UID: d.UID, Template: &d.Spec.Template, Plan: Plan{Strategy: OnDelete}}
	if s := d.Spec.UpdateStrategy; s.Type == appsv1.RollingUpdateDaemonSetStrategyType {
		w.Plan = Plan{Strategy: Rolling, Surge: *s.RollingUpdate.MaxSurge, Unavailable: *s.RollingUpdate.MaxUnavailable}
	}
	return w
}

func ofJob(j *batchv1.Job) *Workload {
	batchdefaults.SetObjectDefaults_Job(j)
	w := &Workload{Kind: Job, Name: j.Name, UID: j.UID, Replicas: *j.Spec.Parallelism, Template: &j.Spec.Template}
	if j.Spec.Completions != nil {
		w.Replicas = max(0, min(w.Replicas, *j.Spec.Completions-j.Status.Succeeded))
	}
	if *j.Spec.Suspend {
		w.Replicas, w.Suspended = 0, w.Replicas
	}
	for _, c := range j.Status.Conditions {
		if (c.Type == batchv1.JobComplete || c.Type == batchv1.JobFailed) && c.Status == v1.ConditionTrue {
			w.Replicas = 0
		}
	}
	return w
}

// Ordinals are a StatefulSet's first, the first that is to be updated, and the one after its last.
func (w *Workload) Ordinals() (first, partition, end int64) {
	first = int64(w.Plan.FirstOrdinal)
	return first, first + int64(w.Plan.Partition), first + int64(w.Replicas)
}

// Token is a short name for one particular update. It stays the same when the update is tried again, even by
// `kubectl rollout restart` with its timestamp, and fits no later update once this one is made.
func Token(before, after *Workload) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %x %x %v %v %d", before.UID, DigestOf(before.Template),
		DigestOf(&v1.PodTemplateSpec{Spec: after.Template.Spec}), before.Plan, after.Plan, after.Replicas))
	// The letter keeps YAML from reading it as a number.
	return "u" + hex.EncodeToString(sum[:5])
}

// Ordinal splits the name of a StatefulSet's pod or claim.
func Ordinal(name string) (prefix string, ordinal int64, ok bool) {
	dash := strings.LastIndexByte(name, '-')
	n, err := strconv.ParseUint(name[dash+1:], 10, 32)
	return name[:max(0, dash)], int64(n), dash >= 0 && err == nil
}
