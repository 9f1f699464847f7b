package quota

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	quotav1 "k8s.io/apiserver/pkg/quota/v1"
	"k8s.io/apiserver/pkg/quota/v1/generic"
	"k8s.io/dynamic-resource-allocation/deviceclass/extendedresourcecache"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/quota/v1/evaluator/core"
)

// deviceEvaluator knows no DeviceClass, so it charges no claim to an extended resource.
var deviceEvaluator = core.NewResourceClaimEvaluator(nil, extendedresourcecache.NewExtendedResourceCache(klog.Logger{}), nil, nil)

// Object is something other than a pod or a volume claim that a quota may count.
type Object struct {
	Charge    v1.ResourceList
	evaluator quotav1.Evaluator
}

// Counted is one object of a resource of which quota knows only the number, such as replicasets.apps.
func Counted(resource schema.GroupResource) Object {
	evaluator := generic.NewObjectCountEvaluator(resource, nil, "")
	charge, _ := evaluator.Usage(nil) // Never fails.
	return Object{charge, evaluator}
}

// Matches tells whether the quota governs the object. No quota with a scope does.
func (o Object) Matches(quota *v1.ResourceQuota) bool {
	matches, _ := o.evaluator.Matches(quota, nil) // Fails only on a nil quota.
	return matches
}

// DeviceClaims are the ResourceClaims that will be made for the pod from templates. If a template is not among the
// rules, its claim is left out and whole is false.
func (r Rules) DeviceClaims(pod *v1.Pod) (claims []Object, whole bool) {
	// The members of a pod group may share their claims, so they are charged for none.
	if len(pod.Spec.ResourceClaims) == 0 || pod.Spec.SchedulingGroup != nil || !r.LimitsDeviceClaims() {
		return nil, true
	}
	whole = true
	for _, claim := range pod.Spec.ResourceClaims {
		if claim.ResourceClaimTemplateName == nil {
			continue
		}
		i := slices.IndexFunc(r.DeviceTemplates, func(t *resourcev1.ResourceClaimTemplate) bool { return t.Name == *claim.ResourceClaimTemplateName })
		if i < 0 {
			whole = false
			continue
		}
		charge, _ := deviceEvaluator.Usage(&resourcev1.ResourceClaim{Spec: r.DeviceTemplates[i].Spec.Spec}) // Fails only on another type.
		claims = append(claims, Object{charge, deviceEvaluator})
	}
	return claims, whole
}

// LimitsDeviceClaims tells whether any quota counts ResourceClaims or their devices.
func (r Rules) LimitsDeviceClaims() bool {
	return slices.ContainsFunc(r.Quotas, func(q *v1.ResourceQuota) bool {
		return len(deviceEvaluator.MatchingResources(quotav1.ResourceNames(q.Spec.Hard))) > 0
	})
}
