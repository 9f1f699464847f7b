// Package clean finds the pods that kubelets rejected, and deletes them.
package clean

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	jobutil "k8s.io/kubernetes/pkg/controller/job/util"
	kubelettypes "k8s.io/kubernetes/pkg/kubelet/types"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/source"
	"headroom.internal/headroom/internal/cli/words"
	"headroom.internal/headroom/internal/model/lessons"
)

// Plan is the answer, with the identities of the pods that may be deleted.
type Plan struct {
	answer.Clean
	victims []victim
}

type victim struct {
	namespace, name string
	uid             types.UID
}

// Find lists the rejected pods of a namespace, or of all if it is empty.
func Find(ctx context.Context, c *source.Cluster, namespace string) *Plan {
	type key struct {
		owner                   answer.Ref
		namespace, reason, kept string
	}
	plan := &Plan{Clean: answer.Clean{DryRun: true}}
	groups := map[key]int{}
	jobs := jobs{cluster: c, kept: map[jobKey]string{}}

	c.EachPod(ctx, namespace, "status.phase="+string(v1.PodFailed), func(pod *v1.Pod) {
		rejection, rejected := lessons.RejectionOf(pod)
		if !rejected || pod.DeletionTimestamp != nil {
			return
		}
		k := key{namespace: pod.Namespace, reason: pod.Status.Reason, kept: jobs.whyKeep(ctx, pod)}
		if rejection.RanBefore {
			k.kept = "they may have run before a kubelet restarted, and have logs"
		}
		owner := c.TopOwner(ctx, pod)
		if owner != nil {
			k.owner = *owner
		}
		if _, seen := groups[k]; !seen {
			groups[k] = len(plan.Groups)
			plan.Groups = append(plan.Groups, answer.CleanGroup{Namespace: k.namespace, Owner: owner, Reason: k.reason, Kept: k.kept})
		}
		group := &plan.Groups[groups[k]]
		group.Pods = append(group.Pods, pod.Name)
		if k.kept == "" {
			plan.victims = append(plan.victims, victim{pod.Namespace, pod.Name, pod.UID})
		}
	})
	slices.SortStableFunc(plan.Groups, func(a, b answer.CleanGroup) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(len(b.Pods), len(a.Pods)))
	})
	plan.Header = c.Header("Clean")
	return plan
}

// jobs remembers, for each Job, why its pods must stay.
type jobs struct {
	cluster *source.Cluster
	kept    map[jobKey]string
}

// jobKey is the whole reference, since a pod can name the UID of another tenant's Job.
type jobKey struct {
	namespace, name string
	uid             types.UID
}

// whyKeep is empty for a pod that nothing needs. A running Job reckons its back-off and its indexes' failures from its pods.
func (j jobs) whyKeep(ctx context.Context, pod *v1.Pod) string {
	const counted = "a live Job still counts them"
	if kubelettypes.IsMirrorPod(pod) {
		return "they mirror static pods"
	}
	if slices.Contains(pod.Finalizers, batchv1.JobTrackingFinalizer) {
		return counted
	}
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil || owner.Kind != "Job" {
		return ""
	}
	if owner.APIVersion != batchv1.SchemeGroupVersion.String() {
		return "their Job is of another kind, and may still count them"
	}
	key := jobKey{pod.Namespace, owner.Name, owner.UID}
	kept, known := j.kept[key]
	if !known {
		read := source.Read{Resource: "jobs", Namespace: pod.Namespace, Effect: "their pods are kept"}
		switch job, ok := source.Get(ctx, j.cluster, read, j.cluster.BatchV1().Jobs(pod.Namespace).Get, owner.Name); {
		case !ok:
			kept = "their Job may still count them"
		case job != nil && job.UID == owner.UID && !jobutil.IsJobFinished(job):
			kept = counted
		}
		j.kept[key] = kept
	}
	return kept
}

const deleters = 8

// Delete deletes the pods, and calls progress after each. It goes on past a failure, and returns the first.
func (p *Plan) Delete(ctx context.Context, c *source.Cluster, progress func(done, total int)) error {
	p.DryRun = false
	var (
		lock         sync.Mutex
		done, failed int
		first        error
	)
	workqueue.ParallelizeUntil(ctx, deleters, len(p.victims), func(i int) {
		pod := p.victims[i]
		err := c.CoreV1().Pods(pod.namespace).Delete(ctx, pod.name, *metav1.NewPreconditionDeleteOptions(string(pod.uid)))

		lock.Lock()
		defer lock.Unlock()
		switch {
		case err == nil:
			p.Deleted++
		case apierrors.IsNotFound(err), apierrors.IsConflict(err): // It has gone, and a new pod may have its name.
		default:
			failed++
			first = cmp.Or(first, err)
		}
		done++
		progress(done, len(p.victims))
	})
	if left := failed + len(p.victims) - done; left > 0 {
		return fmt.Errorf("could not delete %d of %s: %w", left, words.Count(len(p.victims), "pod"), cmp.Or(first, ctx.Err()))
	}
	return nil
}
