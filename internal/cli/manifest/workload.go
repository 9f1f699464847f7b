package manifest

import (
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/kubernetes/pkg/api/legacyscheme"
	"k8s.io/utils/ptr"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/model/kinds"
	"headroom.internal/headroom/internal/model/workload"
)

// Workload is anything with a pod template. A Pod or ReplicationController is modelled as a ReplicaSet, and a CronJob as its next Job.
type Workload struct {
	*workload.Workload
	Ref answer.Ref
	// Object is as the user wrote it, with its defaults.
	Object runtime.Object
	// InheritsReplicas is set when the manifest gives no number, so that a live workload keeps its own.
	InheritsReplicas bool
	// Scaled is set when the command line gave the number.
	Scaled bool
	// Set is nil but for a custom resource, which gives a Workload for each of its sets of pods.
	Set *kinds.Set
}

// newWorkload returns nil for an object that makes no pods.
func newWorkload(ref answer.Ref, object runtime.Object) *Workload {
	w := &Workload{Ref: ref, Object: object}
	model := object
	switch o := object.(type) {
	case *appsv1.Deployment:
		w.InheritsReplicas = o.Spec.Replicas == nil
	case *appsv1.StatefulSet:
		w.InheritsReplicas = o.Spec.Replicas == nil
	case *appsv1.ReplicaSet:
		w.InheritsReplicas = o.Spec.Replicas == nil
	case *batchv1.CronJob:
		model = &batchv1.Job{Spec: o.Spec.JobTemplate.Spec}
	case *v1.ReplicationController:
		model = &appsv1.ReplicaSet{Spec: appsv1.ReplicaSetSpec{Replicas: o.Spec.Replicas, Template: ptr.Deref(o.Spec.Template, v1.PodTemplateSpec{})}}
	case *v1.Pod:
		template := v1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: o.Labels, Annotations: o.Annotations}, Spec: o.Spec}
		template.Spec.EphemeralContainers = nil
		if o.UID != "" {
			template.Spec.NodeName = "" // It is where this pod was put, not where a copy must go.
		}
		model = &appsv1.ReplicaSet{Spec: appsv1.ReplicaSetSpec{Template: template}}
	}
	if w.Workload = workload.Of(model); w.Workload == nil {
		return nil
	}
	w.Name = ref.Name
	legacyscheme.Scheme.Default(object)
	return w
}

// Become replaces a built-in workload with another version of it. A number from the command line stays.
func (w *Workload) Become(document *unstructured.Unstructured) error {
	object, _, err := decode(document)
	if err != nil {
		return err
	}
	next := newWorkload(w.Ref, object)
	if w.Scaled {
		next.Replicas, next.InheritsReplicas, next.Scaled = w.Replicas, false, true
	}
	*w = *next
	return nil
}
