package manifest

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/kubernetes/pkg/api/legacyscheme"
	podutil "k8s.io/kubernetes/pkg/api/pod"
	"k8s.io/kubernetes/pkg/apis/apps"
	appsvalidation "k8s.io/kubernetes/pkg/apis/apps/validation"
	"k8s.io/kubernetes/pkg/apis/batch"
	batchvalidation "k8s.io/kubernetes/pkg/apis/batch/validation"
	"k8s.io/kubernetes/pkg/apis/core"
	"k8s.io/kubernetes/pkg/apis/core/validation"
	"k8s.io/kubernetes/pkg/capabilities"
)

// validate finds what the API server would refuse in a workload's spec, given with its defaults.
func validate(object runtime.Object) []error {
	// Whether privileged pods are allowed is the server's business.
	capabilities.Initialize(capabilities.Capabilities{AllowPrivileged: true})
	internal, err := legacyscheme.Scheme.ConvertToVersion(object, runtime.InternalGroupVersioner)
	if err != nil {
		return []error{err}
	}
	options := func(template *core.PodTemplateSpec) validation.PodValidationOptions {
		return podutil.GetValidationOptionsFromPodTemplate(template, nil)
	}
	var errs field.ErrorList
	spec := field.NewPath("spec")
	switch o := internal.(type) {
	case *apps.Deployment:
		errs = appsvalidation.ValidateDeploymentSpec(&o.Spec, nil, spec, options(&o.Spec.Template))
	case *apps.ReplicaSet:
		errs = appsvalidation.ValidateReplicaSetSpec(&o.Spec, nil, spec, options(&o.Spec.Template))
	case *apps.DaemonSet:
		errs = appsvalidation.ValidateDaemonSetSpec(&o.Spec, spec, options(&o.Spec.Template))
	case *apps.StatefulSet:
		errs = appsvalidation.ValidateStatefulSetSpec(&o.Spec, spec, options(&o.Spec.Template),
			appsvalidation.StatefulSetValidationOptions{AllowStatefulSetRecreateStrategy: true})
	case *batch.CronJob:
		errs = batchvalidation.ValidateJobTemplateSpec(&o.Spec.JobTemplate, nil, spec.Child("jobTemplate"), options(&o.Spec.JobTemplate.Spec.Template))
	case *batch.Job:
		o.Spec.Selector, o.Spec.ManualSelector = nil, nil // The server makes up the selector before it validates.
		errs = batchvalidation.ValidateJobTemplateSpec(&batch.JobTemplateSpec{Spec: o.Spec}, nil, nil, options(&o.Spec.Template))
	case *core.ReplicationController:
		errs = validation.ValidateReplicationControllerSpec(&o.Spec, nil, spec, options(o.Spec.Template))
	case *core.Pod:
		podutil.DefaultPodLevelResources(o)
		errs = validation.ValidatePodSpec(&o.Spec, &o.ObjectMeta, spec, options(&core.PodTemplateSpec{ObjectMeta: o.ObjectMeta, Spec: o.Spec}))
	}
	if len(errs) == 0 {
		return nil
	}
	return errs.ToAggregate().Errors()
}

// validateResources checks no more of an operator's template than its resources, since the operator may fill in the rest.
func validateResources(template *v1.PodTemplateSpec) (errs []error) {
	var internal core.PodTemplateSpec
	if err := legacyscheme.Scheme.Convert(template, &internal, nil); err != nil {
		return []error{err}
	}
	options := podutil.GetValidationOptionsFromPodTemplate(&internal, nil)
	for _, c := range slices.Concat(internal.Spec.InitContainers, internal.Spec.Containers) {
		resources := core.ResourceRequirements{Requests: c.Resources.Requests, Limits: c.Resources.Limits}
		for _, err := range validation.ValidateContainerResourceRequirements(&resources, nil, field.NewPath("resources"), options) {
			errs = append(errs, fmt.Errorf("container %s: %w", c.Name, err))
		}
	}
	return errs
}
