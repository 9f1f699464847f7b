package manifest

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/kubernetes/pkg/api/legacyscheme"
	podutil "k8s.io/kubernetes/pkg/api/pod"
	"k8s.io/kubernetes/pkg/apis/core"
	"k8s.io/kubernetes/pkg/apis/core/validation"
	"k8s.io/kubernetes/pkg/capabilities"
	"k8s.io/utils/ptr"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/rollout"
)

// Workload is anything with a pod template. A Pod or ReplicationController is modelled as a ReplicaSet, and a CronJob as its next Job.
type Workload struct {
	*rollout.Workload
	Ref answer.Ref
	// Object is as the user wrote it, with its defaults.
	Object runtime.Object
	// InheritsReplicas is set when the manifest gives no number, so that a live workload keeps its own.
	InheritsReplicas bool

	// path leads to the template, and is nil for a Pod.
	path *field.Path
	// selector is nil where the API server makes one up.
	selector *metav1.LabelSelector
}

// newWorkload returns nil for an object that makes no pods.
func newWorkload(ref answer.Ref, object runtime.Object) *Workload {
	w := &Workload{Ref: ref, Object: object, path: field.NewPath("spec", "template")}
	required := func(selector *metav1.LabelSelector) *metav1.LabelSelector {
		return new(ptr.Deref(selector, metav1.LabelSelector{}))
	}
	model := object
	switch o := object.(type) {
	case *appsv1.Deployment:
		w.InheritsReplicas, w.selector = o.Spec.Replicas == nil, required(o.Spec.Selector)
	case *appsv1.StatefulSet:
		w.InheritsReplicas, w.selector = o.Spec.Replicas == nil, required(o.Spec.Selector)
	case *appsv1.ReplicaSet:
		w.InheritsReplicas, w.selector = o.Spec.Replicas == nil, required(o.Spec.Selector)
	case *appsv1.DaemonSet:
		w.selector = required(o.Spec.Selector)
	case *batchv1.CronJob:
		w.path, model = field.NewPath("spec", "jobTemplate", "spec", "template"), &batchv1.Job{Spec: o.Spec.JobTemplate.Spec}
	case *v1.ReplicationController:
		model = &appsv1.ReplicaSet{Spec: appsv1.ReplicaSetSpec{Replicas: o.Spec.Replicas, Template: ptr.Deref(o.Spec.Template, v1.PodTemplateSpec{})}}
	case *v1.Pod:
		template := v1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: o.Labels, Annotations: o.Annotations}, Spec: o.Spec}
		template.Spec.EphemeralContainers = nil
		if o.UID != "" {
			template.Spec.NodeName = "" // It is where this pod was put, not where a copy must go.
		}
		w.path, model = nil, &appsv1.ReplicaSet{Spec: appsv1.ReplicaSetSpec{Template: template}}
	}
	if w.Workload = rollout.WorkloadOf(model); w.Workload == nil {
		return nil
	}
	w.Name = ref.Name
	legacyscheme.Scheme.Default(object)
	return w
}

// validate finds what the API server would refuse of the pods, and of how many there are.
func (w *Workload) validate() []error {
	// Whether privileged pods are allowed is the server's business.
	capabilities.Initialize(capabilities.Capabilities{AllowPrivileged: true})

	// A pod's defaults fill in what only a template may leave out.
	pod := &v1.Pod{ObjectMeta: w.Template.ObjectMeta, Spec: *w.Template.Spec.DeepCopy()}
	pod.Spec.Volumes = WithClaims(pod.Spec.Volumes, w.Claims, w.Name)
	legacyscheme.Scheme.Default(pod)
	var internal core.Pod
	if err := legacyscheme.Scheme.Convert(pod, &internal, nil); err != nil {
		return []error{err}
	}
	podutil.DefaultPodLevelResources(&internal)
	template := &core.PodTemplateSpec{ObjectMeta: internal.ObjectMeta, Spec: internal.Spec}
	errs := validation.ValidatePodTemplateSpec(template, w.path, podutil.GetValidationOptionsFromPodTemplate(template, nil))

	spec := field.NewPath("spec")
	errs = append(errs, validation.ValidateNonnegativeField(int64(w.Replicas), spec.Child("replicas"))...)
	if w.selector != nil {
		switch selector, err := metav1.LabelSelectorAsSelector(w.selector); {
		case err != nil:
			errs = append(errs, field.Invalid(spec.Child("selector"), field.OmitValueType{}, err.Error()))
		case selector.Empty():
			errs = append(errs, field.Required(spec.Child("selector"), ""))
		case !selector.Matches(labels.Set(w.Template.Labels)):
			errs = append(errs, field.Invalid(spec.Child("selector"), selector.String(), "does not match the template's labels"))
		}
	}
	if len(errs) == 0 {
		return nil
	}
	return errs.ToAggregate().Errors()
}

// WithClaims gives a StatefulSet's pod the volumes of its claim templates, in place of any that have their names.
func WithClaims(volumes []v1.Volume, claims []v1.PersistentVolumeClaim, pod string) []v1.Volume {
	volumes = slices.Clone(volumes)
	for _, claim := range claims {
		volumes = slices.DeleteFunc(volumes, func(v v1.Volume) bool { return v.Name == claim.Name })
		volumes = append(volumes, v1.Volume{Name: claim.Name, VolumeSource: v1.VolumeSource{
			PersistentVolumeClaim: &v1.PersistentVolumeClaimVolumeSource{ClaimName: ClaimName(&claim, pod)}}})
	}
	return volumes
}

// ClaimName is the name of the claim that a StatefulSet makes from a template for one pod.
func ClaimName(template *v1.PersistentVolumeClaim, pod string) string {
	return template.Name + "-" + pod
}
