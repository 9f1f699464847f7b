package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"headroom.internal/headroom/internal/base/names"
)

var (
	// SchemeGroupVersion is the group and version of NodeFacts.
	SchemeGroupVersion = schema.GroupVersion{Group: names.Group, Version: "v1alpha1"}
	// NodeFactsResource is where the API server keeps NodeFacts.
	NodeFactsResource = SchemeGroupVersion.WithResource("nodefacts")
)

// AddToScheme registers NodeFacts and NodeFactsList.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(SchemeGroupVersion, &NodeFacts{}, &NodeFactsList{})
	metav1.AddToGroupVersion(scheme, SchemeGroupVersion)
	return nil
}
