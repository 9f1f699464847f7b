package diagnose

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/source"
	"headroom.internal/headroom/internal/cli/words"
	"headroom.internal/headroom/internal/model/quota"
	"headroom.internal/headroom/internal/model/rollout"
	"headroom.internal/headroom/internal/model/workload"
)

const lastTold = "Its controller was last told: "

// creationFindings is about the pods that should exist and do not. explained tells whether other findings may account for that.
func (q *inquiry) creationFindings(ctx context.Context, explained bool) (findings []answer.Finding) {
	for _, w := range q.workloads {
		if failure := jobFailure(w); failure != nil && !q.succeededSince(w) {
			q.unsettled = true
			findings = append(findings, answer.Finding{Cause: answer.Failed, Summary: fmt.Sprintf("%s has failed: %s.", w.Ref(), failure.Reason),
				Evidence: []string{"Its controller said: " + failure.Message}})
		}
		if p := assess(ctx, w, q.headcounts[w.UID], q.failures); p != (progress{}) {
			q.unsettled = true
			if f, refused := q.notCreated(ctx, w, p); refused || !explained {
				findings = append(findings, f)
			}
		}
	}
	findings = append(findings, q.cronFindings(ctx)...)
	findings = append(findings, q.operatorFindings(ctx, explained || len(findings) > 0)...)
	switch {
	case len(q.workloads)+len(q.operated)+len(q.cronJobs)+q.result.Pods == 0 && q.subject.GetKind() != "CronJob":
		findings = append(findings, q.ownsNothing(ctx))
	case len(findings) == 0:
		findings = q.refusedByOwnAccount(ctx)
	}
	return findings
}

// notCreated also tells whether it found something that refuses the workload's pods.
func (q *inquiry) notCreated(ctx context.Context, w *source.Workload, p progress) (f answer.Finding, refused bool) {
	ref := w.Ref()
	f = answer.Finding{Cause: answer.NotCreated, Count: p.missing, Summary: fmt.Sprintf("%s %s", ref, lacks(p.missing, w.Wanted()))}
	if p.missing == 0 && p.surplus > 0 {
		f.Summary = fmt.Sprintf("%s has %s too many", ref, words.Count(p.surplus, "pod"))
	} else if p.missing == 0 {
		f.Summary = fmt.Sprintf("The update of %s cannot go on", ref)
	}
	if p.refusal != "" {
		f.Evidence = append(f.Evidence, lastTold+p.refusal)
	}
	state := q.limitsOf(ctx, ref.Namespace).State(ctx, w.Workload, w, q.family.Bearing(w.UID))
	if w.Kind == workload.DaemonSet && !state.Unlimited() {
		state.Nodes, _ = q.Nodes(ctx, "", "")
	}
	tried := attempt{by: ref, owner: *cmp.Or(q.TopOwner(ctx, w.Object), &ref), count: max(1, p.missing), workload: w.Workload, rules: state.Rules}

	switch forecast := answer.NewForecast(rollout.Ahead(w.Workload, state)); {
	case forecast.Outcome != rollout.Finishes:
		q.blameLimits(ctx, &f, tried, forecast)
		if eased := withoutSurge(w.Workload); eased != nil && rollout.Ahead(eased, state).Outcome == rollout.Finishes {
			f.Next = append(f.Next, q.allowUnavailable(ctx, w))
		}
		if cause, _ := refuser(p.refusal); p.refusal != "" && cause == answer.NotCreated {
			f.Next = append(f.Next, q.meetRefusal(tried, p.refusal))
		}
	case p.refusal != "":
		q.blameRefusal(ctx, &f, tried, p.refusal)
	default:
		q.awaitController(&f, w, p)
		return f, false
	}
	f.Next = append(f.Next, q.retry(ref))
	return f, true
}

// awaitController completes the finding of a workload that nothing is known to refuse.
func (q *inquiry) awaitController(f *answer.Finding, w *source.Workload, p progress) {
	switch ref := w.Ref(); {
	case p.missing > 0:
		f.Summary += ", and its controller has given no reason."
	case p.unseen:
		f.Cause, f.Summary = answer.NotUpdated, fmt.Sprintf("The controller of %s has not acted on its latest change.", ref)
	default:
		f.Cause, f.Summary = answer.NotUpdated, fmt.Sprintf("%s still has pods of an earlier template.", ref)
	}
	if said := timedOut(w); said != "" {
		f.Evidence = append(f.Evidence, "Its controller said: "+said)
	}
	f.Next = append(f.Next, answer.Inspect.Advise("Ask again in a moment. If nothing changes, check kube-controller-manager.", q.kubectl("describe", w.Ref())))
}

func (q *inquiry) retry(ref answer.Ref) answer.Advice {
	return answer.Retry.Advise("A controller that was refused waits up to 17 minutes between tries. Once the cause is gone, any change to it ends the wait.",
		q.kubectl("annotate", ref, fmt.Sprint("retried-at=", q.Now.Unix()), "--overwrite"))
}

func lacks(missing, wanted int) string {
	return "lacks " + words.Agree(wanted, "its only pod", fmt.Sprintf("%d of its %d pods", missing, wanted))
}

func (q *inquiry) ownsNothing(ctx context.Context) answer.Finding {
	f := answer.Finding{Cause: answer.NotCreated, Summary: "No pod and no workload names it as an owner."}
	f.Evidence = append(f.Evidence, q.latestWarning(ctx, q.subject)...)
	if f.Evidence = append(f.Evidence, unmetConditions(q.subject)...); slices.ContainsFunc(f.Evidence, tellsOfQuota) {
		f.Cause = answer.RefusedByQuota
	}
	f.Next = append(f.Next, answer.Inspect.Advise("If an operator should have made some, read its status and the operator's logs.",
		q.kubectl("describe", q.result.Subject)))
	return f
}

func tellsOfQuota(message string) bool {
	_, denied := quota.DenialIn(message)
	return denied
}
