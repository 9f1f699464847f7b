package quota

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	quotav1 "k8s.io/apiserver/pkg/quota/v1"
	"k8s.io/apiserver/pkg/quota/v1/generic"
	"k8s.io/kubernetes/pkg/quota/v1/evaluator/core"
)

// EvaluatorFor returns the API server's evaluator for any resource but pods. Those of Services, volume claims and
// ResourceClaims need objects of their own Go types. The others look at none.
func EvaluatorFor(resource schema.GroupResource) (evaluator quotav1.Evaluator, example runtime.Object) {
	switch resource {
	case v1.Resource("services"):
		return core.NewServiceEvaluator(nil), &v1.Service{}
	case v1.Resource("persistentvolumeclaims"):
		return claimEvaluator, &v1.PersistentVolumeClaim{}
	case resourcev1.Resource("resourceclaims"):
		return deviceEvaluator, &resourcev1.ResourceClaim{}
	}
	var alias v1.ResourceName
	older := []v1.ResourceName{v1.ResourceConfigMaps, v1.ResourceQuotas, v1.ResourceReplicationControllers, v1.ResourceSecrets}
	if name := v1.ResourceName(resource.String()); slices.Contains(older, name) {
		alias = name
	}
	return generic.NewObjectCountEvaluator(resource, nil, alias), nil
}
