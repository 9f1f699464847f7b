package apply

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"headroom.internal/headroom/internal/cli/manifest"
	"headroom.internal/headroom/internal/cli/withhold"
	"headroom.internal/headroom/internal/model/workload"
)

// immutable are the fields that a snapshot keeps and that no update may change.
var immutable = map[string][]string{
	"DaemonSet.apps":                  {"spec.selector"},
	"Deployment.apps":                 {"spec.selector"},
	"ReplicaSet.apps":                 {"spec.selector"},
	"StatefulSet.apps":                {"spec.selector", "spec.serviceName", "spec.podManagementPolicy"},
	"Job.batch":                       {"spec.completionMode", "spec.podFailurePolicy", "spec.backoffLimitPerIndex"},
	"PersistentVolumeClaim":           {"spec.accessModes", "spec.storageClassName", "spec.volumeMode", "spec.volumeName"},
	"ResourceQuota":                   {"spec.scopes"},
	"Service":                         {"spec.clusterIP"},
	"PriorityClass.scheduling.k8s.io": {"value", "preemptionPolicy"},
	"RuntimeClass.node.k8s.io":        {"handler"},
	"StorageClass.storage.k8s.io":     {"provisioner", "reclaimPolicy", "volumeBindingMode"},
}

// checkObject stands in for a dry run.
func (r *Review) checkObject(ctx context.Context, o *object) (refusal string) {
	if o.live == nil {
		if r.missing(ctx, namespaceRef(o.ref.Namespace)) {
			return fmt.Sprintf("the namespace %s is neither in the files nor in the cluster", o.ref.Namespace)
		}
		return ""
	}
	for _, path := range immutable[o.GroupVersionKind().GroupKind().String()] {
		wanted, _, _ := unstructured.NestedFieldNoCopy(o.Object, strings.Split(path, ".")...)
		live, _, _ := unstructured.NestedFieldNoCopy(o.live.Object, strings.Split(path, ".")...)
		wanted, live = withoutEmpty(wanted), withoutEmpty(live)
		// Some of these may be set once, and the API server fills in parts of others.
		if wanted != nil && wanted != "" && live != nil && !reflect.DeepEqual(wanted, live) && (path == "spec.selector" || !equality.Semantic.DeepDerivative(wanted, live)) {
			return path + ": field is immutable"
		}
	}
	return ""
}

// withoutEmpty drops nulls and empty lists and maps, which the API server does not store.
func withoutEmpty(value any) any {
	switch value := value.(type) {
	case map[string]any:
		kept := map[string]any{}
		for name, field := range value {
			if field = withoutEmpty(field); field != nil {
				kept[name] = field
			}
		}
		if len(kept) == 0 {
			return nil
		}
		return kept
	case []any:
		if len(value) == 0 {
			return nil
		}
		kept := make([]any, len(value))
		for i, item := range value {
			kept[i] = withoutEmpty(item)
		}
		return kept
	}
	return value
}

// CheckUpdate goes on from Try with what only a comparison of pods can tell, for a workload that was not put to a dry
// run. Live is nil for a bare pod. outgrown tells that the pods which exist are not of the size or place asked for.
// It returns a sentence if it cannot tell.
func (r *Review) CheckUpdate(w *manifest.Workload, live *workload.Workload, outgrown bool) (doubt string) {
	o := r.byRef[w.Ref]
	if o == nil || o.asked || o.Hook || o.live == nil || o.refusal != "" || w.Set != nil {
		return ""
	}
	suspended, _, _ := unstructured.NestedBool(o.live.Object, "spec", "suspend")
	sameClaim := func(a, b v1.PersistentVolumeClaim) bool {
		return a.Name == b.Name && equality.Semantic.DeepEqual(a.Spec, b.Spec)
	}
	switch {
	case w.Ref.Kind == "Pod" && outgrown:
		o.refusal = "spec: an update may not change the size or the placement of a pod"
	case live == nil:
	case w.Ref.Kind == "StatefulSet" && !slices.EqualFunc(w.Claims, live.Claims, sameClaim):
		o.refusal = "spec.volumeClaimTemplates: field is immutable"
	case w.Ref.Kind == "Job" && !suspended:
		o.refusal, doubt = checkJob(w.Template, live.Template, withhold.AppliedTemplate(o.live))
	}
	return doubt
}

// checkJob allows for admission having changed the live template. Applied is nil if kubectl has left no record.
func checkJob(wanted, live, applied *v1.PodTemplateSpec) (refusal, doubt string) {
	alike := equality.Semantic.DeepDerivative(wanted.Spec, live.Spec)
	switch {
	case alike && !withhold.Differ(wanted, live):
		return "", ""
	case applied != nil && equality.Semantic.DeepEqual(wanted.Spec, applied.Spec) && !withhold.Differ(wanted, applied):
		return "", ""
	case alike && applied == nil:
		return "", "Its template differs from the Job's in what a snapshot leaves out. If a webhook made that difference, all is well; if the files did, the Job cannot be updated."
	}
	return "spec.template: field is immutable", ""
}
