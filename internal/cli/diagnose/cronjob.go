package diagnose

import (
	"cmp"
	"context"
	"fmt"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/kubernetes/pkg/util/parsers"
	"k8s.io/utils/ptr"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/source"
)

// cronRefusal is what the API server told a CronJob's controller about a run that has not started since.
func cronRefusal(ctx context.Context, cron *batchv1.CronJob, now time.Time, failures *source.CreateFailures) string {
	due, scheduled := nextRun(cron)
	if !scheduled || due.After(now) {
		return ""
	}
	if event := failures.Latest(ctx, cron); event != nil && !source.LastSeen(event).Time.Before(due) {
		return event.Message
	}
	return ""
}

// nextRun is the first run after the last one that started. With no time zone, the controller's is taken to be UTC.
func nextRun(cron *batchv1.CronJob) (due time.Time, scheduled bool) {
	spec := cron.Spec.Schedule
	if zone := cron.Spec.TimeZone; zone != nil {
		spec = "TZ=" + *zone + " " + spec
	}
	schedule, err := parsers.ParseCronScheduleWithPanicRecovery(spec)
	if err != nil || ptr.Deref(cron.Spec.Suspend, false) || cron.DeletionTimestamp != nil {
		return due, false
	}
	due = schedule.Next(cmp.Or(cron.Status.LastScheduleTime, &cron.CreationTimestamp).UTC())
	return due, !due.IsZero()
}

func cronRef(cron *batchv1.CronJob) answer.Ref {
	return answer.Ref{Group: batchv1.GroupName, Kind: "CronJob", Namespace: cron.Namespace, Name: cron.Name}
}

func (q *inquiry) cronFindings(ctx context.Context) (findings []answer.Finding) {
	for _, cron := range q.cronJobs {
		if refusal := cronRefusal(ctx, cron, q.Now, q.failures); refusal != "" {
			ref := cronRef(cron)
			f := answer.Finding{Summary: fmt.Sprintf("%s cannot start its Job", ref), Evidence: []string{lastTold + refusal}}
			q.blameRefusal(ctx, &f, attempt{by: ref, owner: *cmp.Or(q.TopOwner(ctx, cron), &ref), count: 1}, refusal)
			f.Next = append(f.Next, q.retry(ref))
			findings = append(findings, f)
		}
	}
	return findings
}
