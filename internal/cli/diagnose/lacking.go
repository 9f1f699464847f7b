package diagnose

import (
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/source"
	"headroom.internal/headroom/internal/model/quota"
)

// addWorkloads finds, for the overview, the workloads whose trouble is the pods that they do not have.
func (g *glance) addWorkloads(ctx context.Context, quotas []*v1.ResourceQuota) {
	failures := g.Failures(g.namespace)
	listed := map[answer.Ref]bool{}
	for _, concern := range g.result.Attention {
		listed[concern.Object] = true
	}
	// A ReplicaSet's concern is put under its owner's name, and replaces a vaguer one.
	concerns := map[answer.Ref]answer.Concern{}
	refused := func(ref answer.Ref, what, refusal string) {
		cause, name := refuser(refusal)
		concerns[ref] = answer.Concern{Cause: cause, Summary: name + " refuses its " + what}
	}
	started := startedRuns{}
	visit := func(w *source.Workload) {
		started.note(w, g.Now)
		ref, pods := w.Ref(), g.headcounts[identity{w.Object.GetNamespace(), w.UID}]
		if d, ok := w.Object.(*appsv1.Deployment); ok {
			pods.live = int(d.Status.Replicas)
		}
		p := assess(ctx, w, pods, failures)
		if p.refusal != "" {
			if _, isSet := w.Object.(*appsv1.ReplicaSet); isSet {
				if owners := g.Owners(ctx, w.Object); len(owners) > 0 {
					ref = owners[0].Ref
				}
			}
			what := "pods"
			if p.missing == 0 && p.surplus > 0 {
				what = "scale-down"
			}
			refused(ref, what, p.refusal)
		} else if concern := g.unexplained(w, p, quotas); concern.Cause != "" && !listed[ptr.Deref(g.TopOwner(ctx, w.Object), ref)] {
			concerns[ref] = concern
		}
	}
	g.EachWorkload(ctx, g.namespace, func(object source.Object) {
		// Most ReplicaSets are old ones, with nothing to say.
		if set, ok := object.(*appsv1.ReplicaSet); !ok || len(set.Status.Conditions) > 0 {
			visit(source.NewWorkload(object))
		}
	})
	g.EachReplicationController(ctx, g.namespace, visit)
	g.EachCronJob(ctx, g.namespace, func(cron *batchv1.CronJob) {
		switch run := missedRunOf(ctx, cron, started, g.Now, failures); {
		case run == nil:
		case run.refusal != "":
			refused(cronRef(cron), "Jobs", run.refusal)
		case fullOfJobs(quotas, cron.Namespace) != nil:
			concerns[cronRef(cron)] = answer.Concern{Cause: answer.RefusedByQuota, Summary: "it has missed a run, and quota has no room for its Jobs"}
		default:
			concerns[cronRef(cron)] = answer.Concern{Cause: answer.NotCreated, Summary: "it has missed a run"}
		}
	})
	for ref, concern := range concerns {
		g.add(concern.Cause, ref, 0, concern.Summary, "why", ref.String())
	}
}

// unexplained is the concern about a workload whose controller reports no refusal. Its cause is empty if there is none.
// It goes by the workload's status, because the pods were listed a moment earlier.
func (g *glance) unexplained(w *source.Workload, p progress, quotas []*v1.ResourceQuota) answer.Concern {
	have := w.Wanted()
	switch o := w.Object.(type) {
	case *appsv1.StatefulSet:
		if o.Status.ReadyReplicas == o.Status.Replicas {
			have = int(o.Status.Replicas)
		}
	case *appsv1.DaemonSet:
		have = int(o.Status.CurrentNumberScheduled)
	case *batchv1.Job:
		if started := o.Status.StartTime; o.Status.Failed == 0 && started != nil && g.Now.Sub(started.Time) > startupPatience {
			have = int(o.Status.Active)
		}
	}
	switch revisions := w.Kind.RevisionResource(); {
	case p.unseen && slices.ContainsFunc(quotas, func(q *v1.ResourceQuota) bool {
		left, limited := quota.Headroom(q)[v1.ResourceName("count/"+revisions.String())]
		return q.Namespace == w.Object.GetNamespace() && limited && left.Sign() <= 0
	}):
		return answer.Concern{Cause: answer.RefusedByQuota, Summary: fmt.Sprintf("quota on %s refuses its new revision", revisions.Resource)}
	case p.missing > 0 && have < w.Wanted():
		return answer.Concern{Cause: answer.NotCreated, Summary: "it " + lacks(w.Wanted()-have, w.Wanted())}
	case p.unseen:
		return answer.Concern{Cause: answer.NotUpdated, Summary: "its controller has not acted on its latest change"}
	case p.updating && timedOut(w) != "":
		return answer.Concern{Cause: answer.NotUpdated, Summary: "its update has passed its deadline"}
	}
	return answer.Concern{}
}
