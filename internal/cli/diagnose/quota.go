package diagnose

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	quotav1 "k8s.io/apiserver/pkg/quota/v1"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/usage"
	"headroom.internal/headroom/internal/model/quota"
)

const notRetried = "its controller has not tried again since."

// blameDenial takes the amounts that the API server saw, which include whatever webhooks add, to the quota as it is now.
func (q *inquiry) blameDenial(ctx context.Context, f *answer.Finding, tried attempt, denial quota.Denial) {
	limits := q.limitsOf(ctx, tried.by.Namespace)
	short := shortfalls(limits.Quotas, denial, tried.count)
	switch {
	case denial.Quota == "":
		q.blameNoCover(f, tried, denial, limits.Quotas)
	case denial.Unspecified:
		f.Summary += fmt.Sprintf(": quota %s requires a request or a limit that a container lacks.", denial.Quota)
		f.Next = append(f.Next, q.setRequiredResources(tried.owner))
	case len(short) > 0:
		var causes []string
		for _, s := range short {
			causes = append(causes, fmt.Sprintf("quota %s has too little %s (hard %s, used %s, each new one %s): the least that would do is %s",
				s.Quota, s.Resource, &s.Hard, &s.Used, &s.Each, &s.Least))
		}
		f.Summary += ": " + strings.Join(causes, "; ") + "."
		q.adviseOnShortfalls(ctx, f, tried.by.Namespace, short)
	case limits.Known && len(denial.Requested) > 0:
		f.Summary += fmt.Sprintf(": quota %s refused the last try. That quota or its use has changed, and %s", denial.Quota, notRetried)
	default:
		f.Summary += fmt.Sprintf(": its controller is refused by quota %s.", denial.Quota)
		f.Next = append(f.Next, answer.Inspect.Advise("See what uses the quota.", q.Kubectl(tried.by.Namespace, "headroom", "quota")))
	}
}

// shortfalls are the resources of a denial that are still too small for that many objects.
func shortfalls(quotas []*v1.ResourceQuota, denial quota.Denial, count int) (short []answer.Shortfall) {
	i := slices.IndexFunc(quotas, func(limit *v1.ResourceQuota) bool { return limit.Name == denial.Quota })
	if i < 0 {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(denial.Requested)) {
		hard, limited := quotas[i].Spec.Hard[name]
		s := answer.Shortfall{Quota: denial.Quota, Resource: string(name), Hard: hard, Used: quotas[i].Status.Used[name], Each: denial.Requested[name]}
		s.Least = times(s.Each, count)
		if s.Least.Add(s.Used); limited && s.Least.Cmp(hard) > 0 {
			short = append(short, s)
		}
	}
	return short
}

func times(amount resource.Quantity, count int) resource.Quantity {
	product := amount.DeepCopy()
	product.Mul(int64(count))
	return product
}

// blameNoCover is for an API server that admits some pods, as a rule those of a priority class, only under a quota for them.
func (q *inquiry) blameNoCover(f *answer.Finding, tried attempt, denial quota.Denial, quotas []*v1.ResourceQuota) {
	var what []string
	for _, scope := range denial.Scopes {
		what = append(what, strings.TrimSpace(fmt.Sprint(scope.ScopeName, " ", strings.Join(scope.Values, ", "))))
	}
	for _, name := range denial.Resources {
		what = append(what, string(name))
	}
	f.Summary += fmt.Sprintf(": the API server admits %s only where a quota covers that, and the namespace had none at the last try.", strings.Join(what, " and "))
	const create = "Have a quota created that covers it."
	if tried.workload == nil {
		f.Next = append(f.Next, answer.CoverWithQuota.Advise(create, ""))
		return
	}
	pod := tried.rules.Pod(tried.workload.Template)
	if slices.ContainsFunc(quotas, func(limit *v1.ResourceQuota) bool { return covers(limit, denial, pod) }) {
		f.Summary += " It has one now, and " + notRetried
		return
	}

	// Twice the pods leaves room for any rollout.
	pods, charge := 2*max(tried.count, int(tried.workload.Replicas)), quota.Charge(pod, q.Now)
	for i := range tried.workload.Claims {
		charge = quotav1.Add(charge, quota.ClaimCharge(tried.rules.Claim(&tried.workload.Claims[i].Spec)))
	}
	spec, limited := v1.ResourceQuotaSpec{Hard: v1.ResourceList{}}, denial.Resources
	if len(denial.Scopes) > 0 {
		spec.ScopeSelector, limited = &v1.ScopeSelector{MatchExpressions: denial.Scopes}, []v1.ResourceName{v1.ResourcePods}
	}
	for _, name := range limited {
		spec.Hard[name] = times(charge[name], pods)
	}
	patch, _ := json.Marshal(map[string]v1.ResourceQuotaSpec{"spec": spec}) // It holds only strings and quantities.
	cover := answer.Ref{Kind: "ResourceQuota", Namespace: tried.by.Namespace, Name: fmt.Sprintf("cover-%.200s", tried.by.Name)}
	f.Next = append(f.Next,
		answer.CoverWithQuota.Advise(create, q.Kubectl(cover.Namespace, "create", "quota", cover.Name)),
		answer.CoverWithQuota.Advise("Give it its limit. This one is enough for these pods and for a rollout of them.",
			q.kubectl("patch", cover, "--type=merge", "-p", string(patch))))
}

// covers follows the API server, which compares scopes only by name.
func covers(limit *v1.ResourceQuota, denial quota.Denial, pod *v1.Pod) bool {
	scopes := slices.Clone(limit.Spec.Scopes)
	if selector := limit.Spec.ScopeSelector; selector != nil {
		for _, e := range selector.MatchExpressions {
			scopes = append(scopes, e.ScopeName)
		}
	}
	if len(denial.Scopes) == 0 {
		return len(quotav1.Difference(denial.Resources, quotav1.ResourceNames(limit.Spec.Hard))) == 0
	}
	return quota.Matches(limit, pod) &&
		!slices.ContainsFunc(denial.Scopes, func(s v1.ScopedResourceSelectorRequirement) bool { return !slices.Contains(scopes, s.ScopeName) })
}

// adviseOnShortfalls names the leftovers that hold what is short, and offers to delete them where that alone would do.
func (q *inquiry) adviseOnShortfalls(ctx context.Context, f *answer.Finding, namespace string, short []answer.Shortfall) {
	if f.Quota = short; len(short) == 0 {
		return
	}
	var lastResorts []answer.Advice
	for _, leftover := range q.leftoversIn(ctx, namespace) {
		freed := func(s answer.Shortfall) (amount resource.Quantity) {
			if s.Quota == leftover.Quota {
				amount = leftover.Holds[s.Resource].DeepCopy()
			}
			return amount
		}
		if !slices.ContainsFunc(short, func(s answer.Shortfall) bool { return !new(freed(s)).IsZero() }) {
			continue
		}
		f.Summary, f.Leftovers = f.Summary+" "+leftover.Summary, append(f.Leftovers, leftover)
		if slices.ContainsFunc(short, func(s answer.Shortfall) bool {
			room := freed(s)
			room.Add(s.Hard)
			return room.Cmp(s.Least) < 0
		}) {
			continue
		}
		if advice := q.deleteLeftover(leftover); leftover.Kind == answer.EndedPods || leftover.Kind == answer.FinishedJobs {
			f.Next = append(f.Next, advice)
		} else {
			lastResorts = append(lastResorts, advice)
		}
	}
	f.Next = slices.Concat(f.Next, q.raiseQuota(namespace, short, "Lower what the pods ask for, free some of the quota, or have it raised."), lastResorts)
}

func (q *inquiry) leftoversIn(ctx context.Context, namespace string) []answer.Leftover {
	found, known := q.leftovers[namespace]
	if !known {
		leftovers := usage.NewLeftovers(q.limitsOf(ctx, namespace), q.Now)
		if q.EachPod(ctx, namespace, "", leftovers.AddPod) {
			found = leftovers.Find(ctx, q.workloadsIn(ctx, namespace))
		}
		q.leftovers[namespace] = found
	}
	return found
}

func (q *inquiry) deleteLeftover(l answer.Leftover) answer.Advice {
	command := func(verb, resource string) string {
		return q.Kubectl(l.Namespace, append([]string{verb, resource}, l.Names...)...)
	}
	more := ""
	if l.Count > len(l.Names) {
		more = fmt.Sprintf(" These are the first %d: ask again for the rest.", len(l.Names))
	}
	switch l.Kind {
	case answer.EndedPods:
		deletion := command("delete", "pods")
		if more != "" {
			deletion = q.Kubectl(l.Namespace, "delete", "pods", "--field-selector=status.phase!=Pending,status.phase!=Running,status.phase!=Unknown")
		}
		return answer.DeleteEndedPods.Advise("Delete the pods that have ended.", deletion).Risking("Their logs go with them.")
	case answer.FinishedJobs:
		return answer.DeleteFinishedJobs.Advise("Delete the finished Jobs. With ttlSecondsAfterFinished they would go by themselves."+more, command("delete", "jobs")).
			Risking("Their pods and logs go with them.")
	case answer.OldReplicaSets:
		return answer.DeleteOldReplicaSets.Advise("Or delete the old ReplicaSets. A lower revisionHistoryLimit keeps them from piling up."+more, command("delete", "replicasets")).
			Risking("Their Deployments can no longer be rolled back to them.")
	case answer.ScaledDownClaims:
		return answer.DeleteLeftClaims.Advise("Or, if their data is no longer needed, delete the claims that the scale-down left."+more, command("delete", "persistentvolumeclaims")).
			Risking("Their data is lost for good, unless their volumes are retained. A later scale-up would have used it.")
	}
	return answer.Inspect.Advise("Or see whether the claims that no pod mounts are still needed.", command("get", "persistentvolumeclaims"))
}

func (q *inquiry) raiseQuota(namespace string, short []answer.Shortfall, text string) (steps []answer.Advice) {
	least := map[string][]string{}
	for _, s := range short {
		least[s.Quota] = append(least[s.Quota], fmt.Sprintf("%q:%q", s.Resource, &s.Least))
	}
	for _, name := range slices.Sorted(maps.Keys(least)) {
		limit := answer.Ref{Kind: "ResourceQuota", Namespace: namespace, Name: name}
		steps = append(steps, answer.RaiseQuota.Advise(text, q.kubectl("patch", limit, "--type=merge", "-p", `{"spec":{"hard":{`+strings.Join(least[name], ",")+`}}}`)))
	}
	return steps
}
