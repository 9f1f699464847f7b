package evict

import (
	"context"
	"fmt"

	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"headroom.internal/headroom/internal/cli/source"
	"headroom.internal/headroom/internal/model/disruption"
	"headroom.internal/headroom/internal/model/quota"
)

// rules reads, once and only when asked, what decides whether a pod can be evicted and whether it is replaced.
type rules struct {
	*source.Cluster
	namespaces map[string]*namespace
	jobs       map[types.UID]*batchv1.Job
	sets       map[types.UID]*orderedSet
	byPod      map[types.UID]*terms
}

type namespace struct {
	budgets []*policyv1.PodDisruptionBudget
	quotas  []*v1.ResourceQuota
	known   bool
}

// terms are those on which one pod is evicted.
type terms struct {
	budgets []*policyv1.PodDisruptionBudget
	// lost says why no pod would take its place.
	lost string
	// job is its controller, if that is a Job.
	job *batchv1.Job
	// set is its controller, if that makes its pods in order.
	set *orderedSet
	// known is false if some of that could not be read.
	known bool
}

func newRules(c *source.Cluster) *rules {
	return &rules{c, map[string]*namespace{}, map[types.UID]*batchv1.Job{}, map[types.UID]*orderedSet{}, map[types.UID]*terms{}}
}

func (r *rules) namespace(ctx context.Context, name string) *namespace {
	if r.namespaces[name] == nil {
		read := source.Read{Resource: "poddisruptionbudgets", Namespace: name, Effect: "which pods may be evicted there is unknown"}
		budgets, budgetsKnown := source.All[*policyv1.PodDisruptionBudget](ctx, r.Cluster, read, r.PolicyV1().PodDisruptionBudgets(name).List)
		quotas, quotasKnown := r.Quotas(ctx, name)
		r.namespaces[name] = &namespace{budgets, quotas, budgetsKnown && quotasKnown}
	}
	return r.namespaces[name]
}

func (r *rules) termsOf(ctx context.Context, pod *v1.Pod) *terms {
	if t := r.byPod[pod.UID]; t != nil {
		return t
	}
	n := r.namespace(ctx, pod.Namespace)
	t := &terms{budgets: disruption.Guarding(pod, n.budgets), known: n.known}
	r.byPod[pod.UID] = t
	switch {
	case metav1.GetControllerOfNoCopy(pod) == nil:
		t.lost = "It has no controller."
	case len(r.Owners(ctx, pod)) == 0:
		t.lost = "Its controller no longer exists."
	default:
		t.lost = r.overQuota(pod, n.quotas)
	}
	if t.lost == "" && ofJob(pod) {
		t.job = r.job(ctx, pod)
		t.known = t.known && t.job != nil
	} else if t.lost == "" {
		set, known := r.orderedSet(ctx, pod)
		t.set, t.known = set, t.known && known
	}
	return t
}

func ofJob(pod *v1.Pod) bool { return controlledBy(pod, batchv1.SchemeGroupVersion.String(), "Job") }

func (r *rules) job(ctx context.Context, pod *v1.Pod) *batchv1.Job {
	owner := metav1.GetControllerOfNoCopy(pod)
	if _, asked := r.jobs[owner.UID]; !asked {
		read := source.Read{Resource: "jobs", Namespace: pod.Namespace, Effect: "whether they survive an eviction is unknown"}
		r.jobs[owner.UID], _ = source.Get(ctx, r.Cluster, read, r.BatchV1().Jobs(pod.Namespace).Get, owner.Name)
	}
	return r.jobs[owner.UID]
}

// overQuota finds a limit that is broken already. Giving the pod's charge back and asking for it again breaks it anew.
func (r *rules) overQuota(pod *v1.Pod, quotas []*v1.ResourceQuota) string {
	for _, q := range quotas {
		for _, name := range quota.Exceeded(q) {
			if charge := quota.Charge(pod, r.Now)[name]; !charge.IsZero() && quota.Matches(q, pod) {
				return fmt.Sprintf("Its namespace is over the quota %s in %s, which would refuse a new pod.", q.Name, name)
			}
		}
	}
	return ""
}

// tally counts the evictions that are charged to each budget and each Job.
type tally map[types.UID]int

// blocks tells whether the eviction API would refuse the pod.
func (t tally) blocks(terms *terms) bool {
	return len(terms.budgets) > 1 || len(terms.budgets) == 1 && t[terms.budgets[0].UID] >= disruption.Allowed(terms.budgets[0])
}

// evict charges an eviction. It says why no pod would take this one's place, if that is so.
func (t tally) evict(pod *v1.Pod, terms *terms) (lost string) {
	for _, budget := range terms.budgets {
		t[budget.UID]++
	}
	if job := terms.job; job != nil {
		if t[job.UID]++; t[job.UID] > disruption.FailuresLeft(job, pod) {
			return fmt.Sprintf("Its Job %s counts the eviction as a failure, and tolerates no more.", job.Name)
		}
	}
	return terms.lost
}

// replaced gives a budget back what an eviction took, as happens once the new pod is ready.
func (t tally) replaced(terms *terms) {
	for _, budget := range terms.budgets {
		t[budget.UID]--
	}
}
