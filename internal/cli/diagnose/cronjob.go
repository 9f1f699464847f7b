package diagnose

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kubernetes/pkg/controller"
	"k8s.io/kubernetes/pkg/util/parsers"
	"k8s.io/utils/ptr"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/source"
	"headroom.internal/headroom/internal/cli/words"
	"headroom.internal/headroom/internal/model/quota"
)

// missedRun is a run of a CronJob that is due and has not started.
type missedRun struct {
	due time.Time
	// refusal is what the API server told the controller. It is empty if there is no such Event, or no longer.
	refusal string
	// tooLate tells that startingDeadlineSeconds has passed, so that the controller waits for the next run.
	tooLate bool
}

// startedRuns has, by CronJob, when the latest run that has a Job was due. The controller does not record a run if
// its CronJob is changed just as it creates the Job.
type startedRuns map[identity]time.Time

// note reads the time from a Job's name, which ends in the minutes since 1970.
func (s startedRuns) note(w *source.Workload, now time.Time) {
	owner := metav1.GetControllerOfNoCopy(w.Object)
	if owner == nil || owner.Kind != "CronJob" {
		return
	}
	minutes, err := strconv.ParseInt(strings.TrimPrefix(w.Name, owner.Name+"-"), 10, 32)
	cron, due := identity{w.Object.GetNamespace(), owner.UID}, time.Unix(minutes*60, 0).UTC()
	if err == nil && due.After(s[cron]) && !due.After(now) {
		s[cron] = due
	}
}

// missedRunOf is nil if the CronJob is on schedule. With no time zone, the controller's is taken to be UTC.
func missedRunOf(ctx context.Context, cron *batchv1.CronJob, started startedRuns, now time.Time, failures *source.Failures) *missedRun {
	spec := cron.Spec.Schedule
	if zone := cron.Spec.TimeZone; zone != nil {
		spec = "TZ=" + *zone + " " + spec
	}
	schedule, err := parsers.ParseCronScheduleWithPanicRecovery(spec)
	if err != nil || ptr.Deref(cron.Spec.Suspend, false) || cron.DeletionTimestamp != nil {
		return nil
	}
	last := cmp.Or(cron.Status.LastScheduleTime, &cron.CreationTimestamp).UTC()
	if due := started[identity{cron.Namespace, cron.UID}]; due.After(last) {
		last = due
	}
	run := &missedRun{due: schedule.Next(last)}
	if run.due.IsZero() || run.due.After(now) {
		return nil
	}
	if deadline := cron.Spec.StartingDeadlineSeconds; deadline != nil {
		run.tooLate = schedule.Next(time.Unix(now.Unix()-min(*deadline, now.Unix()), 0).UTC()).After(now)
	}
	if event := failures.Latest(ctx, cron, controller.FailedCreatePodReason); event != nil && !source.LastSeen(event).Time.Before(run.due) {
		run.refusal = event.Message
		return run
	}

	// A last run that is off the schedule shows that this has changed, or that the controller is in another time zone.
	if cron.Status.LastScheduleTime != nil && !schedule.Next(last.Add(-time.Second)).Equal(last) {
		return nil
	}
	if cron.Spec.ConcurrencyPolicy == batchv1.ForbidConcurrent {
		if len(cron.Status.Active) > 0 {
			return nil
		}
		// The runs that fell within the last one were skipped on purpose.
		if ended := cron.Status.LastSuccessfulTime; ended != nil && ended.After(last) {
			run.due = schedule.Next(ended.UTC())
		}
	}
	if now.Sub(run.due) < startupPatience {
		return nil
	}
	return run
}

func cronRef(cron *batchv1.CronJob) answer.Ref {
	return answer.Ref{Group: batchv1.GroupName, Kind: "CronJob", Namespace: cron.Namespace, Name: cron.Name}
}

var oneJob = quota.Counted(batchv1.Resource("jobs"))

// fullOfJobs is a quota of the namespace that has no room for another Job, or nil.
func fullOfJobs(quotas []*v1.ResourceQuota, namespace string) *v1.ResourceQuota {
	for _, limit := range quotas {
		for name := range oneJob.Charge {
			if left, limited := quota.Headroom(limit)[name]; limited && left.Sign() <= 0 && limit.Namespace == namespace {
				return limit
			}
		}
	}
	return nil
}

func (q *inquiry) cronFindings(ctx context.Context) (findings []answer.Finding) {
	started := startedRuns{}
	for _, w := range q.workloads {
		started.note(w, q.Now)
	}
	for _, cron := range q.cronJobs {
		if run := missedRunOf(ctx, cron, started, q.Now, q.failures); run != nil {
			findings = append(findings, q.missed(ctx, cron, run))
		}
	}
	return findings
}

func (q *inquiry) missed(ctx context.Context, cron *batchv1.CronJob, run *missedRun) answer.Finding {
	ref := cronRef(cron)
	f := answer.Finding{Cause: answer.NotCreated, Summary: fmt.Sprintf("%s has not started the run that was due %s ago", ref, words.Span(run.due, q.Now))}
	// Its finished Jobs stay and count, so room for one more would only put the refusal off.
	needs := int(ptr.Deref(cron.Spec.SuccessfulJobsHistoryLimit, 3)) + int(ptr.Deref(cron.Spec.FailedJobsHistoryLimit, 1)) + 1
	has := 0
	for _, w := range q.workloads {
		if metav1.IsControlledBy(w.Object, cron) {
			has++
		}
	}
	tried := attempt{by: ref, owner: *cmp.Or(q.TopOwner(ctx, cron), &ref), count: max(1, needs-has)}
	if run.refusal != "" {
		f.Evidence = append(f.Evidence, lastTold+run.refusal)
		q.blameRefusal(ctx, &f, tried, run.refusal)
	} else if full := fullOfJobs(q.limitsOf(ctx, cron.Namespace).Quotas, cron.Namespace); full != nil {
		f.Cause = answer.RefusedByQuota
		q.blameDenial(ctx, &f, tried, quota.Denial{Quota: full.Name, Requested: oneJob.Charge})
	} else {
		f.Summary += ", and no Event says why. Events last an hour by default."
		f.Next = append(f.Next, answer.Inspect.Advise("Read its status, and check kube-controller-manager.", q.kubectl("describe", ref)))
	}
	if len(f.Quota) > 0 && needs > 1 {
		f.Evidence = append(f.Evidence, fmt.Sprintf("It needs room for %d Jobs: one that runs, and those that its successfulJobsHistoryLimit and failedJobsHistoryLimit keep. "+
			"Lower those, and less will do.", needs))
		if f.Quota[0].Hard.CmpInt64(int64(needs)) < 0 {
			f.Next = slices.DeleteFunc(f.Next, func(a answer.Advice) bool { return a.Remedy == answer.DeleteFinishedJobs })
		}
	}
	if run.tooLate {
		f.Evidence = append(f.Evidence, "Its startingDeadlineSeconds has passed, so nothing starts before its next scheduled run.")
	} else {
		f.Next = append(f.Next, q.retry(ref))
	}
	return f
}

// succeededSince tells of a Job that its CronJob keeps only as history, because a later run has succeeded.
func (q *inquiry) succeededSince(job *source.Workload) bool {
	return slices.ContainsFunc(q.cronJobs, func(cron *batchv1.CronJob) bool {
		return metav1.IsControlledBy(job.Object, cron) && new(job.Object.GetCreationTimestamp()).Before(cron.Status.LastSuccessfulTime)
	})
}
