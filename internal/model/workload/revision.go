package workload

import (
	"crypto/sha256"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	coredefaults "k8s.io/kubernetes/pkg/apis/core/v1"

	"headroom.internal/headroom/internal/base/quantities"
)

// Revision is one template that a workload has had.
type Revision struct {
	// Owner is the UID of the workload.
	Owner types.UID
	// Key ties pods to it: a ReplicaSet's UID, or what they have in the label controller-revision-hash.
	Key string
	// Created is in seconds since 1970.
	Created int64
	Digest  Digest
	// Containers are the resources that the template declares, by the name of the container.
	Containers map[string]v1.ResourceRequirements
}

// RevisionResource is the kind of object that the controller must create for a new template before any pod of it.
// It is empty for a kind that keeps no revisions.
func (k Kind) RevisionResource() schema.GroupResource {
	switch k {
	case Deployment:
		return appsv1.Resource("replicasets")
	case StatefulSet, DaemonSet:
		return appsv1.Resource("controllerrevisions")
	case ReplicaSet, Job, Operated:
	}
	return schema.GroupResource{}
}

// RecordResource is the kind of object that must be created before the workload's new pods: a revision, or a CronJob's next Job.
func (w *Workload) RecordResource() schema.GroupResource {
	if w.Scheduled {
		return batchv1.Resource("jobs")
	}
	return w.Kind.RevisionResource()
}

// RevisionOf reads a ReplicaSet or ControllerRevision. It returns nil for anything else, or one without an owner.
func RevisionOf(object runtime.Object) *Revision {
	switch o := object.(type) {
	case *appsv1.ReplicaSet:
		if owner := metav1.GetControllerOfNoCopy(o); owner != nil {
			return NewRevision(owner.UID, string(o.UID), o.CreationTimestamp, &o.Spec.Template)
		}
	case *appsv1.ControllerRevision:
		var patch struct {
			Spec struct{ Template v1.PodTemplateSpec }
		}
		if owner := metav1.GetControllerOfNoCopy(o); owner != nil && quantities.Unmarshal(o.Data.Raw, &patch) == nil {
			key := o.Name
			if Kind(owner.Kind) == DaemonSet {
				key = o.Labels[appsv1.DefaultDaemonSetUniqueLabelKey]
			}
			return NewRevision(owner.UID, key, o.CreationTimestamp, &patch.Spec.Template)
		}
	}
	return nil
}

// NewRevision keeps no reference to the template.
func NewRevision(owner types.UID, key string, created metav1.Time, template *v1.PodTemplateSpec) *Revision {
	r := &Revision{Owner: owner, Key: key, Created: created.Unix(), Digest: DigestOf(template), Containers: map[string]v1.ResourceRequirements{}}
	for container := range podutil.ContainerIter(&template.Spec, podutil.InitContainers|podutil.Containers) {
		r.Containers[container.Name] = *container.Resources.DeepCopy()
	}
	return r
}

// Digest stands for a template, so that a cache of revisions need not hold them.
type Digest [sha256.Size]byte

// DigestOf is equal for templates that a controller takes for the same.
func DigestOf(template *v1.PodTemplateSpec) Digest {
	whole := &v1.PodTemplate{Template: *template.DeepCopy()}
	coredefaults.SetObjectDefaults_PodTemplate(whole)
	delete(whole.Template.Labels, appsv1.DefaultDeploymentUniqueLabelKey)
	encoded, _ := whole.Marshal() // Never fails.
	return sha256.Sum256(encoded)
}
