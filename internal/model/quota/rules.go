package quota

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"
	quotav1 "k8s.io/apiserver/pkg/quota/v1"
	podutil "k8s.io/kubernetes/pkg/api/pod"
	"k8s.io/kubernetes/pkg/apis/core"
	corev1 "k8s.io/kubernetes/pkg/apis/core/v1"
	"k8s.io/kubernetes/pkg/apis/core/validation"
	storageutil "k8s.io/kubernetes/pkg/apis/storage/util"
	"k8s.io/kubernetes/plugin/pkg/admission/limitranger"
)

// Rules are the objects that decide what a namespace's new pods and claims cost, and whether they may exist.
// Any may be missing.
type Rules struct {
	Quotas          []*v1.ResourceQuota
	LimitRanges     []*v1.LimitRange
	PriorityClasses []*schedulingv1.PriorityClass
	RuntimeClasses  []*nodev1.RuntimeClass
	StorageClasses  []*storagev1.StorageClass
	// DeviceTemplates are needed only if LimitsDeviceClaims.
	DeviceTemplates []*resourcev1.ResourceClaimTemplate
}

// Unlimited tells whether there is neither a quota nor a LimitRange, so that every pod may be created.
func (r Rules) Unlimited() bool { return len(r.Quotas)+len(r.LimitRanges) == 0 }

// Pod is the pod that quota would be asked to charge for the template: with defaults, LimitRange defaults,
// its priority and its RuntimeClass's overhead.
func (r Rules) Pod(template *v1.PodTemplateSpec) *v1.Pod {
	template = template.DeepCopy()
	pod := &v1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	corev1.SetObjectDefaults_Pod(pod)
	r.setPriority(pod)
	for _, class := range r.RuntimeClasses {
		if name := pod.Spec.RuntimeClassName; name != nil && *name == class.Name && class.Overhead != nil {
			pod.Spec.Overhead = class.Overhead.PodFixed.DeepCopy()
		}
	}

	internal := internalPod(pod)
	// Where several LimitRanges give a default, the API server promises no order.
	byName := func(a, b *v1.LimitRange) int { return cmp.Compare(a.Name, b.Name) }
	for _, limits := range slices.SortedFunc(slices.Values(r.LimitRanges), byName) {
		_ = limitranger.PodMutateLimitFunc(limits, internal) // Never fails.
	}
	podutil.DefaultPodLevelResources(internal)
	charged := &v1.Pod{}
	_ = corev1.Convert_core_Pod_To_v1_Pod(internal, charged, nil) // Never fails.
	return charged
}

func internalPod(pod *v1.Pod) *core.Pod {
	internal := &core.Pod{}
	_ = corev1.Convert_v1_Pod_To_core_Pod(pod, internal, nil) // Never fails.
	return internal
}

// setPriority gives the pod the class that it names, or else the lowest global default.
func (r Rules) setPriority(pod *v1.Pod) {
	var chosen *schedulingv1.PriorityClass
	for _, class := range r.PriorityClasses {
		byDefault := pod.Spec.PriorityClassName == "" && class.GlobalDefault && (chosen == nil || class.Value < chosen.Value)
		if byDefault || class.Name == pod.Spec.PriorityClassName {
			chosen = class
		}
	}
	if chosen != nil {
		pod.Spec.PriorityClassName, pod.Spec.Priority = chosen.Name, new(chosen.Value)
		pod.Spec.PreemptionPolicy = chosen.PreemptionPolicy
	}
}

// Claim is the claim that quota would be asked to charge for the spec: with the default storage class.
func (r Rules) Claim(spec *v1.PersistentVolumeClaimSpec) *v1.PersistentVolumeClaim {
	claim := &v1.PersistentVolumeClaim{Spec: *spec}
	var newest *storagev1.StorageClass
	for _, class := range r.StorageClasses {
		if storageutil.IsDefaultAnnotation(class.ObjectMeta) && (newest == nil ||
			cmp.Or(class.CreationTimestamp.Compare(newest.CreationTimestamp.Time), cmp.Compare(newest.Name, class.Name)) > 0) {
			newest = class
		}
	}
	if spec.StorageClassName == nil && newest != nil {
		claim.Spec.StorageClassName = &newest.Name
	}
	return claim
}

// Forbids lists why a pod made by Pod could not be created however much quota were free: a value that a quota
// requires is missing, a LimitRange's bound is broken, or its defaults make the pod invalid.
func (r Rules) Forbids(pod *v1.Pod) []string {
	var reasons []string
	for _, quota := range r.Quotas {
		if !Matches(quota, pod) {
			continue
		}
		if err := podEvaluator.Constraints(quotav1.ResourceNames(quota.Status.Hard), pod); err != nil {
			reasons = append(reasons, fmt.Sprintf("under quota %s, containers %v", quota.Name, err))
		}
	}
	if len(r.LimitRanges) > 0 {
		reasons = append(reasons, r.limitRangesForbid(internalPod(pod))...)
	}
	slices.Sort(reasons)
	return reasons
}

func (r Rules) limitRangesForbid(pod *core.Pod) (reasons []string) {
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		// Upstream's errors name no container, so each is put to it alone.
		alone := &core.Pod{Spec: core.PodSpec{Containers: []core.Container{container}}}
		for _, limits := range r.LimitRanges {
			err := limitranger.PodValidateLimitFunc(only(v1.LimitTypeContainer, limits), alone)
			reasons = append(reasons, broken(limits, "container "+container.Name, err)...)
		}
		resources := core.ResourceRequirements{Requests: container.Resources.Requests, Limits: container.Resources.Limits}
		for _, err := range validation.ValidateContainerResourceRequirements(&resources, nil, field.NewPath("resources"), lenient) {
			reasons = append(reasons, fmt.Sprintf("with LimitRange defaults, container %s is invalid: %v", container.Name, err))
		}
	}
	for _, limits := range r.LimitRanges {
		reasons = append(reasons, broken(limits, "the pod", limitranger.PodValidateLimitFunc(only(v1.LimitTypePod, limits), pod))...)
	}
	if pod.Spec.Resources != nil {
		for _, err := range validation.ValidatePodSpec(&pod.Spec, &pod.ObjectMeta, field.NewPath("spec"), lenient) {
			if strings.HasPrefix(err.Field, "spec.resources") {
				reasons = append(reasons, fmt.Sprintf("with LimitRange defaults, the pod is invalid: %v", err))
			}
		}
	}
	return reasons
}

// lenient leaves to the API server what depends on its version, and not on a LimitRange.
var lenient = validation.PodValidationOptions{AllowIndivisibleHugePagesValues: true, PodLevelResourcesEnabled: true}

// ForbidsClaim is Forbids for a volume claim.
func (r Rules) ForbidsClaim(name string, claim *v1.PersistentVolumeClaim) []string {
	internal := &core.PersistentVolumeClaim{}
	_ = corev1.Convert_v1_PersistentVolumeClaim_To_core_PersistentVolumeClaim(claim, internal, nil) // Never fails.
	var reasons []string
	for _, limits := range r.LimitRanges {
		reasons = append(reasons, broken(limits, "volume "+name, limitranger.PersistentVolumeClaimValidateLimitFunc(limits, internal))...)
	}
	slices.Sort(reasons)
	return reasons
}

func only(kind v1.LimitType, limits *v1.LimitRange) *v1.LimitRange {
	other := func(item v1.LimitRangeItem) bool { return item.Type != kind }
	return &v1.LimitRange{Spec: v1.LimitRangeSpec{Limits: slices.DeleteFunc(slices.Clone(limits.Spec.Limits), other)}}
}

func broken(limits *v1.LimitRange, subject string, err error) (reasons []string) {
	var all utilerrors.Aggregate
	if errors.As(err, &all) {
		for _, err := range all.Errors() {
			reasons = append(reasons, fmt.Sprintf("%s breaks LimitRange %s: %v", subject, limits.Name, err))
		}
	}
	return reasons
}
