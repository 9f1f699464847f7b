package diagnose

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/source"
	"headroom.internal/headroom/internal/model/kinds"
	"headroom.internal/headroom/test/apistub"
	"headroom.internal/headroom/test/objects"
)

const byWebhook = `admission webhook "policy.example.com" denied the request`

func ago(span time.Duration) *metav1.Time { return new(metav1.NewTime(time.Now().Add(-span))) }

func failedCreate(about source.Object, at *metav1.Time, message string) *v1.Event {
	about.SetUID("refused")
	return &v1.Event{ObjectMeta: metav1.ObjectMeta{Name: "event"}, InvolvedObject: v1.ObjectReference{UID: "refused"},
		Type: v1.EventTypeWarning, Reason: "FailedCreate", Message: message, LastTimestamp: *at}
}

// verdicts are the causes that "why" and the overview give for the first object.
func verdicts(t *testing.T, all ...runtime.Object) string {
	t.Helper()
	var told, listed []answer.Cause
	for _, f := range why(t, all...).Findings {
		told = append(told, f.Cause)
	}
	for _, concern := range Overview(t.Context(), open(t, append(slices.Clone(all), apistub.Node("a", "cpu=4"))...), kinds.Builtin(), "").Attention {
		if concern.Object.Name == all[0].(metav1.Object).GetName() {
			listed = append(listed, concern.Cause)
		}
	}
	return fmt.Sprint(told, listed)
}

func TestAnEventCountsOnlyWhileItsRefusalStands(t *testing.T) {
	const overQuota = "exceeded quota: team, requested: pods=1, used: pods=1, limited: pods=1"
	for name, tc := range map[string]struct {
		ordinals []int
		at       *metav1.Time
		said     string
		want     string
	}{
		"every pod is there":                 {[]int{0, 1}, ago(time.Minute), overQuota, "[] []"},
		"a pod is missing":                   {[]int{0}, ago(time.Minute), overQuota, "[RefusedByQuota] [RefusedByQuota]"},
		"a pod has been created since":       {[]int{0}, ago(2 * time.Hour), overQuota, "[NotCreated] [NotCreated]"},
		"a pod out of range hides the other": {[]int{0, 2}, ago(time.Minute), byWebhook, "[NotCreated] [NotCreated]"},
	} {
		db := objects.StatefulSet("db", 2, objects.Spec())
		count := int32(len(tc.ordinals))
		db.Status = appsv1.StatefulSetStatus{Replicas: count, ReadyReplicas: count, UpdatedReplicas: count}
		all := []runtime.Object{db, failedCreate(db, tc.at, tc.said)}
		for _, ordinal := range tc.ordinals {
			pod := apistub.Running(apistub.Pod(fmt.Sprint("db-", ordinal)), "a")
			apistub.Own(db, pod)
			all = append(all, pod)
		}
		if got := verdicts(t, all...); got != tc.want {
			t.Errorf("%s: got %s, want %s", name, got, tc.want)
		}
	}
}

func TestACronJobIsRefusedUntilARunStarts(t *testing.T) {
	for name, tc := range map[string]struct {
		lastRun   *metav1.Time
		suspended bool
		want      string
	}{
		"it has never run":             {nil, false, "[NotCreated] [NotCreated]"},
		"it ran before the refusal":    {ago(time.Hour), false, "[NotCreated] [NotCreated]"},
		"it has run since the refusal": {ago(5 * time.Minute), false, "[] []"},
		"it is suspended":              {nil, true, "[] []"},
	} {
		cron := &batchv1.CronJob{ObjectMeta: metav1.ObjectMeta{Name: "tick", CreationTimestamp: *ago(2 * time.Hour)},
			Spec: batchv1.CronJobSpec{Schedule: "* * * * *", Suspend: &tc.suspended}, Status: batchv1.CronJobStatus{LastScheduleTime: tc.lastRun}}
		if got := verdicts(t, cron, failedCreate(cron, ago(10*time.Minute), byWebhook)); got != tc.want {
			t.Errorf("%s: got %s, want %s", name, got, tc.want)
		}
	}
}

// The controller then tries the run again, and quota refuses it because of the Job that it has already made.
func TestARunThatHasAJobIsNotMissedThoughItsControllerForgotIt(t *testing.T) {
	now := time.Now().UTC()
	newYear := time.Date(now.Year(), time.January, 1, 0, 0, 0, 0, time.UTC)
	const refused = "[RefusedByQuota] [RefusedByQuota]"
	for suffix, want := range map[string]string{
		fmt.Sprint(newYear.Unix() / 60):                   "[] []",
		fmt.Sprint(newYear.AddDate(-1, 0, 0).Unix() / 60): refused,
		fmt.Sprint(newYear.AddDate(1, 0, 0).Unix() / 60):  refused,
		"by-hand": refused,
	} {
		cron := &batchv1.CronJob{ObjectMeta: metav1.ObjectMeta{Name: "tick", CreationTimestamp: metav1.NewTime(newYear.AddDate(0, -1, 0))},
			Spec: batchv1.CronJobSpec{Schedule: "0 0 1 1 *"}}
		event := failedCreate(cron, ago(0), "exceeded quota: team, requested: count/jobs.batch=1, used: count/jobs.batch=1, limited: count/jobs.batch=1")
		job, pod := objects.Job("tick-"+suffix, 1, objects.Spec()), apistub.Running(apistub.Pod("tick"), "a")
		apistub.Own(cron, job)
		apistub.Own(job, pod)
		if got := verdicts(t, cron, event, job, pod); got != want {
			t.Errorf("with the Job %s: got %s, want %s", job.Name, got, want)
		}
	}
}

// The forecast does not know of the sidecar that a webhook adds, but the API server's refusal counts it.
func TestTheControllersWordOutweighsTheForecast(t *testing.T) {
	job := objects.Job("batch", 2, objects.Spec(objects.Burstable("cpu=100m")))
	event := failedCreate(job, ago(time.Minute), "exceeded quota: team, requested: requests.cpu=1100m, used: requests.cpu=0, limited: requests.cpu=1")
	for hard, want := range map[string]string{"1": "the least that would do is 2200m", "4": "has not tried again"} {
		f := finding(t, job, event, apistub.Quota("team", "requests.cpu="+hard, ""))
		if f.Cause != answer.RefusedByQuota || !strings.Contains(f.Summary, want) {
			t.Errorf("under %s: %s: %s", hard, f.Cause, f.Summary)
		}
	}
}

func TestOldPodsAreHealthyOnlyWhereTheyAreMeantToStay(t *testing.T) {
	for paused, want := range map[bool]string{true: "[] []", false: "[NotUpdated] [NotUpdated]"} {
		d := objects.Deployment("web", 2, objects.Spec())
		d.Namespace, d.Spec.Paused = apistub.Namespace, paused
		all := apistub.Deployed(d, func(pod *v1.Pod) { apistub.Running(pod, "a") })
		d.Status.UpdatedReplicas = 1
		d.Status.Conditions = []appsv1.DeploymentCondition{{Type: appsv1.DeploymentProgressing, Reason: "ProgressDeadlineExceeded", Message: "timed out"}}
		if got := verdicts(t, all...); got != want {
			t.Errorf("paused: %v: got %s, want %s", paused, got, want)
		}
	}
}

func TestDeletingAnOutdatedPodIsNoCureIfItsSuccessorDoesNotFit(t *testing.T) {
	for cpu, want := range map[string]answer.Cause{"1": answer.WrongRevision, "8": answer.Unschedulable} {
		db := objects.StatefulSet("db", 1, objects.Spec(objects.Burstable("cpu="+cpu)))
		db.Status = appsv1.StatefulSetStatus{Replicas: 1, UpdateRevision: "db-new"}
		pod := apistub.Held(apistub.Pod("db-0", objects.Burstable("cpu=40")), "no")
		pod.Labels[appsv1.ControllerRevisionHashLabelKey] = "db-old"
		apistub.Own(db, pod)
		if f := finding(t, db, pod); f.Cause != want || f.Next[len(f.Next)-1].Remedy != answer.ReplacePod || strings.Contains(f.Summary, "40 cpu") {
			t.Errorf("with %s cpu: %+v", cpu, f)
		}
	}
}

func TestAPodIsNotCalledKeptIfItsStatefulSetReplacesItAnyway(t *testing.T) {
	for _, c := range []struct {
		policy   appsv1.PodManagementPolicyType
		strategy appsv1.StatefulSetUpdateStrategyType
		kept     bool
	}{
		{appsv1.OrderedReadyPodManagement, appsv1.RollingUpdateStatefulSetStrategyType, true},
		{appsv1.ParallelPodManagement, appsv1.OnDeleteStatefulSetStrategyType, true},
		{appsv1.ParallelPodManagement, appsv1.RollingUpdateStatefulSetStrategyType, false},
		{appsv1.OrderedReadyPodManagement, appsv1.RecreateStatefulSetStrategyType, false},
	} {
		db := objects.StatefulSet("db", 1, objects.Spec(objects.Burstable("cpu=1")))
		db.Spec.PodManagementPolicy, db.Spec.UpdateStrategy.Type = c.policy, c.strategy
		db.Status = appsv1.StatefulSetStatus{Replicas: 1, UpdateRevision: "db-new"}
		pod := apistub.Held(apistub.Pod("db-0", objects.Burstable("cpu=40")), "no")
		pod.Labels[appsv1.ControllerRevisionHashLabelKey] = "db-old"
		apistub.Own(db, pod)
		if f := finding(t, db, pod); (f.Cause == answer.WrongRevision) != c.kept {
			t.Errorf("%s with %s: %s: %s", c.policy, c.strategy, f.Cause, f.Summary)
		}
	}
}

func TestDeletingLeftoversIsAdvisedOnlyWhereItWouldDo(t *testing.T) {
	for replicas, want := range map[int32]answer.Remedy{1: answer.DeleteEndedPods, 2: answer.RaiseQuota} {
		ended := apistub.Running(apistub.Pod("done"), "a")
		ended.Status.Phase = v1.PodSucceeded
		f := finding(t, objects.Job("batch", replicas, objects.Spec()), ended, apistub.Quota("team", "count/pods=1", "count/pods=1"))
		if f.Next[0].Remedy != want || !strings.Contains(f.Summary, "1 ended pod holds") {
			t.Errorf("for %d pods: %+v", replicas, f)
		}
	}
}
