package diagnose

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/source"
	"headroom.internal/headroom/internal/cli/words"
	"headroom.internal/headroom/internal/model/quota"
	"headroom.internal/headroom/internal/model/rollout"
	"headroom.internal/headroom/internal/model/workload"
)

// creationFindings is about the pods that should exist and do not. explained tells whether other findings may account for that.
func (q *inquiry) creationFindings(ctx context.Context, explained bool) (findings []answer.Finding) {
	for _, w := range q.workloads {
		missing := w.Wanted() - len(q.family.ByOwner[w.UID])
		if failure := jobFailure(w); failure != nil {
			findings = append(findings, answer.Finding{Cause: answer.Failed, Summary: fmt.Sprintf("%s has failed: %s.", w.Ref(), failure.Reason),
				Evidence: []string{"Its controller said: " + failure.Message}})
		}
		if missing <= 0 && !rollingOut(w) {
			continue
		}
		f := q.notCreated(ctx, w, max(0, missing))
		if f.Cause != answer.NotCreated || len(f.Evidence) > 0 || !explained && missing > 0 {
			findings = append(findings, f)
		}
	}
	findings = append(findings, q.operatorFindings(ctx, explained || len(findings) > 0)...)
	if kind := q.subject.GetKind(); len(q.workloads)+len(q.operated) == 0 && q.result.Pods == 0 && kind != "CronJob" {
		findings = append(findings, q.ownsNothing(ctx))
	}
	return findings
}

func (q *inquiry) notCreated(ctx context.Context, w *source.Workload, missing int) answer.Finding {
	ref := w.Ref()
	f := answer.Finding{Cause: answer.NotCreated, Count: missing}
	f.Summary = fmt.Sprintf("%s %s", ref, lacks(missing, w.Wanted()))
	if missing == 0 {
		f.Summary = fmt.Sprintf("The update of %s cannot go on", ref)
	}
	limits := q.limitsOf(ctx, ref.Namespace)
	state := limits.State(ctx, w.Workload, w, q.family.Bearing(w.UID))
	if w.Kind == workload.DaemonSet && !state.Unlimited() {
		state.Nodes, _ = q.Nodes(ctx, "", "")
	}
	forecast := answer.NewForecast(rollout.Ahead(w.Workload, state))
	said := q.controllerSaid(ctx, w)
	if said != "" {
		f.Evidence = append(f.Evidence, "Its controller was last told: "+said)
	}

	switch {
	case forecast.Outcome != rollout.Finishes:
		q.blameLimits(&f, ref, w.Template, state, forecast)
	case said != "" && !limits.Known:
		f.Summary += ", as the API server refuses its new pods."
	case said != "":
		f.Summary += ". Quotas and LimitRanges allow its new pods now, so either something else refuses them or its controller has yet to try again."
		f.Next = append(f.Next, answer.Step{Text: "If pods that are stuck hold the quota, see when they release it.", Command: q.Kubectl(ref.Namespace, "headroom", "quota")})
	default:
		f.Summary += ", and its controller has given no reason."
		f.Next = append(f.Next, answer.Step{Text: "Ask again in a moment. If nothing changes, check kube-controller-manager.", Command: q.kubectl("describe", ref)})
	}
	if said != "" {
		f.Next = append(f.Next, answer.Step{Text: "A controller that was refused waits up to 17 minutes between tries. Once the cause is gone, any change to it ends the wait.",
			Command: q.kubectl("annotate", ref, fmt.Sprint("retried-at=", q.Now.Unix()), "--overwrite")})
	}
	return f
}

// blameLimits completes a finding whose pods the forecast cannot create.
func (q *inquiry) blameLimits(f *answer.Finding, ref answer.Ref, template *v1.PodTemplateSpec, state rollout.State, forecast answer.Forecast) {
	f.Summary += ": " + strings.Join(forecast.Causes, "; ") + "."
	if ranges := (quota.Rules{LimitRanges: state.LimitRanges}); len(forecast.Forbidden) > 0 && len(ranges.Forbids(state.Pod(template))) > 0 {
		f.Cause = answer.RefusedByLimitRange
		f.Next = append(f.Next, answer.Step{Text: "Bring its resources within the LimitRange, or widen that.", Command: q.Kubectl(ref.Namespace, "describe", "limitranges")})
		return
	}
	f.Cause, f.Quota, f.Next = answer.RefusedByQuota, forecast.Shortfalls, q.quotaSteps(ref, forecast)
}

func lacks(missing, wanted int) string {
	return "lacks " + words.Agree(wanted, "its only pod", fmt.Sprintf("%d of its %d pods", missing, wanted))
}

func (q *inquiry) quotaSteps(ref answer.Ref, forecast answer.Forecast) (steps []answer.Step) {
	if len(forecast.Forbidden) > 0 {
		steps = append(steps, answer.Step{Text: "Set those values on every container, or give the namespace a LimitRange with defaults for them."})
	}
	least := map[string][]string{}
	for _, s := range forecast.Shortfalls {
		least[s.Quota] = append(least[s.Quota], fmt.Sprintf("%q:%q", s.Resource, &s.Least))
	}
	for _, name := range slices.Sorted(maps.Keys(least)) {
		limit := answer.Ref{Kind: "ResourceQuota", Namespace: ref.Namespace, Name: name}
		steps = append(steps, answer.Step{Text: "Lower what the pods ask for, free some of the quota, or have it raised.",
			Command: q.kubectl("patch", limit, "--type=merge", "-p", `{"spec":{"hard":{`+strings.Join(least[name], ",")+`}}}`)})
	}
	return steps
}

// controllerSaid is the refusal that a workload's controller last met.
func (q *inquiry) controllerSaid(ctx context.Context, w *source.Workload) string {
	if w.Kind == workload.Deployment || w.Kind == workload.ReplicaSet {
		return replicaFailure(w.Object)
	}
	return q.Warning(ctx, w.Object, "FailedCreate")
}

// replicaFailure is why a Deployment or ReplicaSet cannot create pods, for as long as it cannot.
func replicaFailure(object source.Object) string {
	switch o := object.(type) {
	case *appsv1.Deployment:
		for _, c := range o.Status.Conditions {
			if c.Type == appsv1.DeploymentReplicaFailure && c.Status == v1.ConditionTrue {
				return c.Message
			}
		}
	case *appsv1.ReplicaSet:
		for _, c := range o.Status.Conditions {
			if c.Type == appsv1.ReplicaSetReplicaFailure && c.Status == v1.ConditionTrue {
				return c.Message
			}
		}
	}
	return ""
}

// rollingOut tells whether some of a workload's pods have yet to be replaced.
func rollingOut(w *source.Workload) bool {
	switch o := w.Object.(type) {
	case *appsv1.Deployment:
		return !o.Spec.Paused && o.Status.UpdatedReplicas < w.Replicas
	case *appsv1.DaemonSet:
		return o.Spec.UpdateStrategy.Type == appsv1.RollingUpdateDaemonSetStrategyType && o.Status.UpdatedNumberScheduled < o.Status.DesiredNumberScheduled
	}
	return false
}

func jobFailure(w *source.Workload) *batchv1.JobCondition {
	if job, ok := w.Object.(*batchv1.Job); ok {
		for _, c := range job.Status.Conditions {
			if c.Type == batchv1.JobFailed && c.Status == v1.ConditionTrue {
				return &c
			}
		}
	}
	return nil
}

func (q *inquiry) ownsNothing(ctx context.Context) answer.Finding {
	f := answer.Finding{Cause: answer.NotCreated, Summary: "No pod and no workload names it as an owner."}
	if warning := q.Warning(ctx, q.subject, ""); warning != "" {
		f.Evidence = append(f.Evidence, "Its latest warning: "+warning)
		if strings.Contains(warning, "exceeded quota") || strings.Contains(warning, "failed quota") {
			f.Cause = answer.RefusedByQuota
		}
	}
	f.Evidence = append(f.Evidence, unmetConditions(q.subject)...)
	f.Next = append(f.Next, answer.Step{Text: "If an operator should have made some, read its status and the operator's logs.",
		Command: q.kubectl("describe", q.result.Subject)})
	return f
}
