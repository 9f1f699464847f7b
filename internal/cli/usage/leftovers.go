package usage

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	quotav1 "k8s.io/apiserver/pkg/quota/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	jobutil "k8s.io/kubernetes/pkg/controller/job/util"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/source"
	"headroom.internal/headroom/internal/cli/words"
	"headroom.internal/headroom/internal/model/quota"
	"headroom.internal/headroom/internal/model/workload"
)

// mostNames bounds the names that a leftover lists, since a storm leaves thousands of pods.
const mostNames = 50

// Leftovers finds the objects of one namespace that do no work and still count against its quotas.
type Leftovers struct {
	limits *source.Limits
	now    time.Time
	// wanted are the claims that some pod or template mounts.
	wanted sets.Set[string]
	found  []answer.Leftover
}

// NewLeftovers must be shown every pod of the namespace before Find is called.
func NewLeftovers(limits *source.Limits, now time.Time) *Leftovers {
	return &Leftovers{limits: limits, now: now, wanted: sets.New[string]()}
}

// AddPod keeps nothing of the pod but names.
func (l *Leftovers) AddPod(pod *v1.Pod) {
	l.mount(&pod.Spec)
	if podutil.IsPodTerminal(pod) {
		l.add(answer.EndedPods, pod, quota.Charge(pod, l.now), func(q *v1.ResourceQuota) bool { return quota.Matches(q, pod) })
	}
}

func (l *Leftovers) mount(spec *v1.PodSpec) {
	for _, volume := range spec.Volumes {
		if claim := volume.PersistentVolumeClaim; claim != nil {
			l.wanted.Insert(claim.ClaimName)
		}
	}
}

// Find takes the namespace's workloads. Call it once.
func (l *Leftovers) Find(ctx context.Context, workloads []*source.Workload) []answer.Leftover {
	jobs, replicaSets := quota.Counted(batchv1.Resource("jobs")), quota.Counted(appsv1.Resource("replicasets"))
	for _, w := range workloads {
		l.mount(&w.Template.Spec)
		if job, ok := w.Object.(*batchv1.Job); ok && jobutil.IsJobFinished(job) {
			l.add(answer.FinishedJobs, job, jobs.Charge, jobs.Matches)
		}
		current := sync.OnceValue(func() workload.Digest { return workload.DigestOf(w.Template) })
		for _, set := range w.ReplicaSets {
			if set.Replicas == 0 && workload.DigestOf(set.Template) != current() {
				l.add(answer.OldReplicaSets, set.Object, replicaSets.Charge, replicaSets.Matches)
			}
		}
	}
	if slices.ContainsFunc(l.limits.Quotas, func(q *v1.ResourceQuota) bool { return quota.MatchesClaim(q, &v1.PersistentVolumeClaim{}) }) {
		l.addClaims(ctx, workloads)
	}
	for i := range l.found {
		l.found[i].Summary = summary(l.found[i])
	}
	return l.found
}

func (l *Leftovers) addClaims(ctx context.Context, workloads []*source.Workload) {
	byPrefix := map[string]*source.Workload{}
	for _, w := range workloads {
		for i := range w.Claims {
			byPrefix[workload.ClaimName(&w.Claims[i], w.Name)] = w
		}
	}
	for _, claim := range l.limits.Claims(ctx) {
		kind, owned := answer.UnusedClaims, metav1.GetControllerOfNoCopy(claim) != nil
		if prefix, ordinal, numbered := workload.Ordinal(claim.Name); numbered && madeBy(byPrefix[prefix], claim) {
			if first, _, end := byPrefix[prefix].Ordinals(); first <= ordinal && ordinal < end {
				continue
			}
			kind = answer.ScaledDownClaims
		} else if owned {
			continue
		}
		if !l.wanted.Has(claim.Name) {
			l.add(kind, claim, quota.ClaimCharge(claim), func(q *v1.ResourceQuota) bool { return quota.MatchesClaim(q, claim) })
		}
	}
}

// madeBy goes by the labels that a StatefulSet gives its claims, since anyone can name a claim like one of those.
func madeBy(w *source.Workload, claim *v1.PersistentVolumeClaim) bool {
	if w == nil {
		return false
	}
	set, ok := w.Object.(*appsv1.StatefulSet)
	return ok && set.Spec.Selector != nil && len(set.Spec.Selector.MatchLabels) > 0 &&
		labels.SelectorFromSet(set.Spec.Selector.MatchLabels).Matches(labels.Set(claim.Labels))
}

func (l *Leftovers) add(kind answer.LeftoverKind, object metav1.Object, charge v1.ResourceList, matches func(*v1.ResourceQuota) bool) {
	for _, q := range l.limits.Quotas {
		held := quotav1.RemoveZeros(quotav1.Mask(charge, quotav1.ResourceNames(q.Status.Hard)))
		if len(held) == 0 || !matches(q) || object.GetDeletionTimestamp() != nil {
			continue
		}
		i := slices.IndexFunc(l.found, func(known answer.Leftover) bool { return known.Kind == kind && known.Quota == q.Name })
		if i < 0 {
			i = len(l.found)
			l.found = append(l.found, answer.Leftover{Kind: kind, Namespace: q.Namespace, Quota: q.Name, Holds: map[string]resource.Quantity{}})
		}
		leftover := &l.found[i]
		if leftover.Count++; leftover.Count <= mostNames {
			leftover.Names = append(leftover.Names, object.GetName())
		}
		for name, amount := range held {
			total := leftover.Holds[string(name)]
			total.Add(amount)
			leftover.Holds[string(name)] = total
		}
	}
}

func summary(l answer.Leftover) string {
	var what string
	switch l.Kind {
	case answer.EndedPods:
		what = words.Count(l.Count, "ended pod")
	case answer.FinishedJobs:
		what = words.Count(l.Count, "finished Job")
	case answer.OldReplicaSets:
		what = words.Count(l.Count, "old ReplicaSet")
	case answer.ScaledDownClaims:
		what = words.Count(l.Count, "volume claim") + " left by a scale-down"
	case answer.UnusedClaims:
		what = words.Count(l.Count, "volume claim") + " that no pod mounts"
	}
	var holds []string
	for _, name := range slices.Sorted(maps.Keys(l.Holds)) {
		holds = append(holds, fmt.Sprint(new(l.Holds[name]), " ", name))
	}
	return fmt.Sprintf("%s %s %s of quota %s: %s.", what, words.Agree(l.Count, "holds", "hold"), strings.Join(holds, " and "), l.Quota,
		words.Some(l.Names[:min(l.Count, words.Few)], l.Count))
}
