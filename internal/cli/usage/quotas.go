package usage

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	quotav1 "k8s.io/apiserver/pkg/quota/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/source"
	"headroom.internal/headroom/internal/cli/words"
	"headroom.internal/headroom/internal/model/quota"
	"headroom.internal/headroom/internal/model/rollout"
	"headroom.internal/headroom/internal/model/workload"
)

// Quotas gives the accounts of a namespace's quotas, or of all if it is empty. It holds one namespace's pods at a time.
func Quotas(ctx context.Context, c *source.Cluster, namespace string) answer.Quotas {
	result := answer.Quotas{Namespace: namespace}
	quotas, _ := c.Quotas(ctx, namespace)
	namespaces := map[string]bool{}
	for _, q := range quotas {
		namespaces[q.Namespace] = true
	}
	nodes := c.NodeCache()
	for _, name := range slices.Sorted(maps.Keys(namespaces)) {
		addNamespace(ctx, c, name, nodes, &result)
	}
	result.Header = c.Header("Quotas")
	return result
}

func addNamespace(ctx context.Context, c *source.Cluster, namespace string, nodes *source.NodeCache, result *answer.Quotas) {
	limits := c.Limits(ctx, namespace)
	workloads, _ := c.Workloads(ctx, namespace)
	var family source.Family
	var stuck []*v1.Pod
	leftovers := NewLeftovers(limits, c.Now)
	podsKnown := c.EachPod(ctx, namespace, "", func(pod *v1.Pod) {
		if leftovers.AddPod(pod); podutil.IsPodTerminal(pod) {
			return
		}
		pod = source.Trim(pod)
		family.Add(c, pod)
		if _, isStuck := c.StuckSince(pod, nodes.Of(ctx, pod)); isStuck {
			stuck = append(stuck, pod)
		}
	})

	if podsKnown {
		result.Leftovers = append(result.Leftovers, leftovers.Find(ctx, workloads)...)
	}
	for _, q := range limits.Quotas {
		held := v1.ResourceList{}
		for _, pod := range stuck {
			held = quotav1.Add(held, Holds([]*v1.ResourceQuota{q}, pod, c.Now))
		}
		result.Quotas = append(result.Quotas, quotaAccount(q, held))
	}
	for _, pod := range stuck {
		// Once released, a pod is still worth showing: it may be what the quota has yet to recount.
		if holds := Holds(limits.Quotas, pod, time.Time{}); len(holds) > 0 {
			charge := answer.StuckCharge{Namespace: namespace, Pod: pod.Name, Holds: map[string]resource.Quantity{}}
			charge.ReleasedAt, charge.Release = Release(pod, c.Now)
			for name, amount := range holds {
				charge.Holds[string(name)] = amount
			}
			result.Stuck = append(result.Stuck, charge)
		}
	}
	for _, w := range workloads {
		if !podsKnown || w.Kind == workload.ReplicaSet || w.Kind == workload.Job {
			continue // These never replace their pods.
		}
		state := limits.State(ctx, w.Workload, w, family.Bearing(w.UID))
		if forecast := rollout.Restart(w.Workload, state); forecast.Outcome != rollout.Finishes {
			result.Blocked = append(result.Blocked, answer.Blocked{Workload: w.Ref(), Forecast: answer.NewForecast(forecast)})
		}
	}
}

// Holds is what a pod counts for at some time, under the keys that the quotas limit.
func Holds(quotas []*v1.ResourceQuota, pod *v1.Pod, at time.Time) v1.ResourceList {
	var limited []v1.ResourceName
	for _, q := range quotas {
		if quota.Matches(q, pod) {
			limited = append(limited, quotav1.ResourceNames(q.Status.Hard)...)
		}
	}
	return quotav1.RemoveZeros(quotav1.Mask(quota.Charge(pod, at), limited))
}

// Release says when a stuck pod stops counting against quota.
func Release(pod *v1.Pod, now time.Time) (*metav1.Time, string) {
	const recount = "which the quota shows at its next recount, within 5 minutes by default"
	if pod.DeletionTimestamp == nil || pod.DeletionGracePeriodSeconds == nil {
		return nil, "It counts until it is deleted and twice its grace period has passed."
	}
	at := metav1.NewTime(pod.DeletionTimestamp.Add(time.Duration(*pod.DeletionGracePeriodSeconds) * time.Second))
	if at.After(now) {
		return &at, fmt.Sprintf("That is released in %s, %s.", words.Span(now, at.Time), recount)
	}
	return &at, fmt.Sprintf("That was released %s ago, %s; only count/pods counts it until it is gone.", words.Span(at.Time, now), recount)
}

func quotaAccount(q *v1.ResourceQuota, stuck v1.ResourceList) answer.Quota {
	account := answer.Quota{Namespace: q.Namespace, Name: q.Name}
	for _, scope := range q.Spec.Scopes {
		account.Scopes = append(account.Scopes, string(scope))
	}
	if q.Spec.ScopeSelector != nil {
		for _, e := range q.Spec.ScopeSelector.MatchExpressions {
			account.Scopes = append(account.Scopes, strings.TrimSpace(fmt.Sprint(e.ScopeName, " ", e.Operator, " ", strings.Join(e.Values, ","))))
		}
	}
	known := func(list v1.ResourceList, name v1.ResourceName) *resource.Quantity {
		if amount, found := list[name]; found {
			return &amount
		}
		return nil
	}
	headroom := quota.Headroom(quota.Settled(q))
	for _, name := range slices.Sorted(maps.Keys(q.Spec.Hard)) {
		account.Resources = append(account.Resources, answer.QuotaLine{Name: string(name), Hard: q.Spec.Hard[name],
			Used: known(q.Status.Used, name), Headroom: known(headroom, name), Stuck: known(stuck, name)})
	}
	return account
}
