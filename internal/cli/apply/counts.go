package apply

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	quotav1 "k8s.io/apiserver/pkg/quota/v1"

	"headroom.internal/headroom/internal/base/quantities"
	"headroom.internal/headroom/internal/cli/source"
	"headroom.internal/headroom/internal/model/quota"
)

// account is the quotas of one namespace, as the objects applied so far leave them.
type account struct {
	quota.Rules
	known bool
}

// count adds the objects up under quota. Dry runs do not, since each is judged alone. Pods are left to forecasts.
func (r *Review) count(ctx context.Context) {
	accounts := map[string]*account{}
	for _, o := range r.objects {
		if o.mapping == nil || o.ref.Namespace == "" || o.refusal != "" || o.Hook || o.mapping.Resource.GroupResource() == v1.Resource("pods") {
			continue
		}
		if accounts[o.ref.Namespace] == nil {
			accounts[o.ref.Namespace] = r.openAccount(ctx, o.ref.Namespace)
		}
		switch a := accounts[o.ref.Namespace]; {
		case !a.known && !r.holds("ResourceQuota", o.ref.Namespace):
			o.refusal = o.overQuota
		case o.known || o.overQuota != "":
			o.refusal = r.charge(ctx, a, o)
		}
	}
}

func (r *Review) openAccount(ctx context.Context, namespace string) *account {
	limits := r.cluster.Limits(ctx, namespace)
	for _, o := range r.byKind[kindIn{"ResourceQuota", namespace}] {
		applied := &v1.ResourceQuota{}
		if !convert(o.Unstructured, applied) {
			continue
		}
		if i := slices.IndexFunc(limits.Quotas, func(q *v1.ResourceQuota) bool { return q.Name == applied.Name }); i >= 0 {
			limits.Quotas[i].Spec = applied.Spec
		} else {
			limits.Quotas = append(limits.Quotas, applied)
		}
	}
	for i, q := range limits.Quotas {
		limits.Quotas[i] = quota.Settled(q)
	}
	return &account{Rules: limits.Rules(ctx, &v1.PodSpec{}), known: limits.Known}
}

// charge adds what an object takes beyond its live self, or says why that is too much.
func (r *Review) charge(ctx context.Context, a *account, o *object) (refusal string) {
	resource := o.mapping.Resource
	charged := map[*v1.ResourceQuota]v1.ResourceList{}
	for _, q := range a.Quotas {
		applied := o.Unstructured
		if o.result != nil {
			applied = o.result
		}
		more := quotav1.RemoveZeros(quotav1.Subtract(a.usage(q, resource.GroupResource(), applied), a.usage(q, resource.GroupResource(), o.live)))
		if names := quotav1.ResourceNames(more); len(quotav1.Mask(q.Status.Used, names)) < len(names) {
			r.recount(ctx, a, q, resource)
		}
		charged[q] = quotav1.Add(q.Status.Used, more)
		for _, name := range slices.Sorted(maps.Keys(more)) {
			if asked, total, used, hard := more[name], charged[q][name], q.Status.Used[name], q.Status.Hard[name]; asked.Sign() > 0 && total.Cmp(hard) > 0 {
				return fmt.Sprintf("exceeded quota %s: it takes %s of %s, and with the objects before it %s of %s are used", q.Name, &asked, name, &used, &hard)
			}
		}
	}
	for q, used := range charged {
		q.Status.Used = used
	}
	return ""
}

// recount does the work of a quota's controller, for a limit that the files add.
func (r *Review) recount(ctx context.Context, a *account, q *v1.ResourceQuota, resource schema.GroupVersionResource) {
	evaluator, _ := quota.EvaluatorFor(resource.GroupResource())
	used := v1.ResourceList{}
	for _, name := range evaluator.MatchingResources(quotav1.ResourceNames(q.Status.Hard)) {
		used[name] = *used.Name(name, "")
	}
	read := source.Read{Resource: resource.GroupResource().String(), Namespace: q.Namespace, Effect: "those that exist are not counted under a new quota"}
	source.Each(ctx, r.cluster, read, r.client.Resource(resource).Namespace(q.Namespace).List, metav1.ListOptions{}, func(live *unstructured.Unstructured) {
		used = quotav1.Add(used, a.usage(q, resource.GroupResource(), live))
	})
	maps.Copy(used, q.Status.Used)
	q.Status.Used = used
}

// usage is what an object counts for under one quota. A nil object counts for nothing.
func (a *account) usage(q *v1.ResourceQuota, resource schema.GroupResource, document *unstructured.Unstructured) v1.ResourceList {
	evaluator, item := quota.EvaluatorFor(resource)
	if document == nil || item != nil && !convert(document, item) {
		return nil
	}
	if claim, ok := item.(*v1.PersistentVolumeClaim); ok {
		item = a.Claim(&claim.Spec)
	}
	if matches, _ := evaluator.Matches(q, item); !matches {
		return nil
	}
	usage, _ := evaluator.Usage(item) // Fails only on another type.
	return quotav1.Mask(usage, quotav1.ResourceNames(q.Status.Hard))
}

// convert tells whether a document is of a type. The API server refuses one that is not.
func convert(document *unstructured.Unstructured, into runtime.Object) bool {
	text, err := document.MarshalJSON()
	decode := func(text []byte) error { return json.Unmarshal(text, into.DeepCopyObject()) }
	return err == nil && quantities.Check(text, decode) == nil && json.Unmarshal(text, into) == nil
}
