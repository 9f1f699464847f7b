package fit

import (
	"context"
	"slices"
	"sync"

	v1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"
	quotav1 "k8s.io/apiserver/pkg/quota/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/manifest"
	"headroom.internal/headroom/internal/cli/source"
	"headroom.internal/headroom/internal/model/multus"
	"headroom.internal/headroom/internal/model/quota"
)

// tenant is one namespace as it will be once the bundle's companions, and the workloads tried so far, are applied.
type tenant struct {
	*source.Limits
	namespace  string
	companions []runtime.Object
	live       map[answer.Ref]*source.Workload
	// pods are those of the bundle's workloads that have not ended and are not terminating.
	pods        map[answer.Ref][]*v1.Pod
	terminating []*v1.Pod
	operated    map[answer.Ref]*source.Operated
	// autoscalers are read when first needed.
	autoscalers func() (all []manifest.Autoscaler, known bool)
	networks    map[multus.Network]definition
	// networkMakers are the objects of the files from which an operator makes a network's definition.
	networkMakers []manifest.Document
	// unnetworked says why a workload's pods could not be given their networks.
	unnetworked map[*manifest.Workload]string
}

func readTenant(ctx context.Context, c *source.Cluster, namespace string, bundle *manifest.Bundle, operated map[answer.Ref]*source.Operated) *tenant {
	t := &tenant{Limits: c.Limits(ctx, namespace), namespace: namespace, companions: bundle.Companions,
		live: map[answer.Ref]*source.Workload{}, pods: map[answer.Ref][]*v1.Pod{}, operated: operated,
		networks: map[multus.Network]definition{}, networkMakers: networkMakers(bundle), unnetworked: map[*manifest.Workload]string{}}
	t.autoscalers = sync.OnceValues(func() ([]manifest.Autoscaler, bool) { return readAutoscalers(ctx, c, namespace, bundle) })
	workloads, workloadsKnown := c.Workloads(ctx, namespace)
	for _, w := range workloads {
		t.live[w.Ref()] = w
	}
	wanted := map[answer.Ref]bool{}
	for _, w := range bundle.Workloads {
		wanted[w.Ref] = w.Set == nil && w.Ref.Kind != "CronJob" // A CronJob's next Job starts afresh.
	}

	t.LimitRanges = overlay(t.LimitRanges, bundle.Companions, namespace)
	recounted := t.applyQuotas(overlay[*v1.ResourceQuota](nil, bundle.Companions, namespace))
	podsKnown := c.EachPod(ctx, namespace, "", func(pod *v1.Pod) {
		chargePod(recounted, pod, quota.Charge(pod, c.Now))
		switch {
		case podutil.IsPodTerminal(pod):
		case pod.DeletionTimestamp != nil:
			t.terminating = append(t.terminating, source.Trim(pod))
		default:
			for _, object := range operated {
				object.Offer(ctx, pod)
			}
			self := source.Owner{Ref: answer.Ref{Kind: "Pod", Namespace: namespace, Name: pod.Name}}
			for _, owner := range append(c.KnownOwners(pod), self) {
				if wanted[owner.Ref] {
					t.pods[owner.Ref] = append(t.pods[owner.Ref], source.Trim(pod))
				}
			}
		}
	})
	t.Known = t.Known && workloadsKnown && podsKnown
	t.chargeClaims(ctx, recounted, overlay[*v1.PersistentVolumeClaim](nil, bundle.Companions, namespace))
	return t
}

// overlay returns the live objects with those of the bundle that are of their type and namespace, which win.
func overlay[T source.Object](live []T, companions []runtime.Object, namespace string) []T {
	result := slices.Clone(live)
	for _, companion := range companions {
		if object, ok := companion.(T); ok && object.GetNamespace() == namespace {
			result = append(slices.DeleteFunc(result, func(old T) bool { return old.GetName() == object.GetName() }), object)
		}
	}
	return result
}

// applyQuotas settles every quota on its spec, and returns those of the bundle, whose use must be counted afresh.
func (t *tenant) applyQuotas(applied []*v1.ResourceQuota) []*v1.ResourceQuota {
	for _, q := range applied {
		q.Status.Used = v1.ResourceList{}
		for name := range q.Spec.Hard {
			q.Status.Used[name] = resource.Quantity{}
		}
		t.Quotas = append(slices.DeleteFunc(t.Quotas, func(live *v1.ResourceQuota) bool { return live.Name == q.Name }), q)
	}
	for _, q := range t.Quotas {
		*q = *quota.Settled(q)
	}
	return applied
}

// chargeClaims counts the live claims against the quotas that are new, and the new claims against all.
func (t *tenant) chargeClaims(ctx context.Context, recounted []*v1.ResourceQuota, applied []*v1.PersistentVolumeClaim) {
	if len(recounted) == 0 && (len(applied) == 0 || len(t.Quotas) == 0) {
		return
	}
	live := t.Claims(ctx)
	for _, claim := range live {
		chargeClaim(recounted, claim)
	}
	for _, claim := range applied {
		if !slices.ContainsFunc(live, func(old *v1.PersistentVolumeClaim) bool { return old.Name == claim.Name }) {
			chargeClaim(t.Quotas, t.rules(ctx, &v1.PodSpec{}).Claim(&claim.Spec))
		}
	}
}

func (t *tenant) rules(ctx context.Context, spec *v1.PodSpec) quota.Rules {
	rules := t.Rules(ctx, spec)
	rules.PriorityClasses = overlay(rules.PriorityClasses, t.companions, "")
	rules.RuntimeClasses = overlay(rules.RuntimeClasses, t.companions, "")
	rules.StorageClasses = overlay(rules.StorageClasses, t.companions, "")
	rules.DeviceTemplates = overlay(rules.DeviceTemplates, t.companions, t.namespace)
	return rules
}

// changesDefaults tells whether the bundle has objects that would change a new pod, and that a dry run cannot know.
func (t *tenant) changesDefaults() bool {
	return slices.ContainsFunc(t.companions, func(companion runtime.Object) bool {
		switch o := companion.(type) {
		case *v1.LimitRange:
			return o.Namespace == t.namespace
		case *schedulingv1.PriorityClass, *nodev1.RuntimeClass:
			return true
		}
		return false
	})
}

// chargePod adds an amount to the quotas that govern a pod.
func chargePod(quotas []*v1.ResourceQuota, pod *v1.Pod, amount v1.ResourceList) {
	for _, q := range quotas {
		if quota.Matches(q, pod) {
			charge(q, amount)
		}
	}
}

func chargeClaim(quotas []*v1.ResourceQuota, claim *v1.PersistentVolumeClaim) {
	for _, q := range quotas {
		if quota.MatchesClaim(q, claim) {
			charge(q, quota.ClaimCharge(claim))
		}
	}
}

func chargeObject(quotas []*v1.ResourceQuota, object quota.Object) {
	for _, q := range quotas {
		if object.Matches(q) {
			charge(q, object.Charge)
		}
	}
}

func charge(q *v1.ResourceQuota, amount v1.ResourceList) {
	q.Status.Used = quotav1.Add(q.Status.Used, quotav1.Mask(amount, quotav1.ResourceNames(q.Status.Hard)))
}
