package v1

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	configv1 "k8s.io/kube-scheduler/config/v1"
)

// AddToScheme registers the arguments with a scheme of the scheduler's configuration.
// While there is one version, it also serves as the internal one that plugins receive.
func AddToScheme(scheme *runtime.Scheme) {
	for _, version := range []string{configv1.SchemeGroupVersion.Version, runtime.APIVersionInternal} {
		scheme.AddKnownTypes(schema.GroupVersion{Group: configv1.GroupName, Version: version},
			&NodeAdmissionArgs{}, &RejectionBackoffArgs{}, &QuotaHeadroomArgs{}, &ZonePackingArgs{}, &ScaleUpArgs{}, &ExplainArgs{})
	}
}

// DeepCopyObject implements runtime.Object.
func (a *NodeAdmissionArgs) DeepCopyObject() runtime.Object {
	c := *a
	c.IgnoredResources, c.IgnoredResourceGroups = slices.Clone(a.IgnoredResources), slices.Clone(a.IgnoredResourceGroups)
	return &c
}

// DeepCopyObject implements runtime.Object.
func (a *RejectionBackoffArgs) DeepCopyObject() runtime.Object { return new(*a) }

// DeepCopyObject implements runtime.Object.
func (a *QuotaHeadroomArgs) DeepCopyObject() runtime.Object { return new(*a) }

// DeepCopyObject implements runtime.Object.
func (a *ZonePackingArgs) DeepCopyObject() runtime.Object { return new(*a) }

// DeepCopyObject implements runtime.Object.
func (a *ExplainArgs) DeepCopyObject() runtime.Object { return new(*a) }
