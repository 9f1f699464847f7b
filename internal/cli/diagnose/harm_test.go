package diagnose

import (
	"fmt"
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/test/apistub"
	"headroom.internal/headroom/test/objects"
)

func advises(findings []answer.Finding, remedy answer.Remedy) bool {
	return slices.ContainsFunc(findings, func(f answer.Finding) bool {
		return slices.ContainsFunc(f.Next, func(a answer.Advice) bool { return a.Remedy == remedy })
	})
}

func TestAPlacedPodIsDeletedOnlyIfItsSuccessorWouldRun(t *testing.T) {
	for name, tc := range map[string]struct {
		cpu, hard     string
		siblingIsDown bool
		want          bool
	}{
		"it fits in the old pod's room": {"3", "100", false, true},
		"no node is large enough":       {"8", "100", false, false},
		"quota refuses it":              {"3", "2", false, false},
		"an updated pod is failing":     {"3", "100", true, false},
	} {
		db := objects.StatefulSet("db", 2, objects.Spec(objects.Burstable("cpu="+tc.cpu)))
		db.Spec.UpdateStrategy.Type, db.Status = appsv1.OnDeleteStatefulSetStrategyType, appsv1.StatefulSetStatus{Replicas: 2, UpdateRevision: "new"}
		old, sibling := apistub.Running(apistub.Pod("db-0", objects.Burstable("cpu=2")), "a"), apistub.Running(apistub.Pod("db-1", v1.Container{}), "a")
		old.Labels[appsv1.ControllerRevisionHashLabelKey], sibling.Labels[appsv1.ControllerRevisionHashLabelKey] = "old", "new"
		if old.Status.Conditions = nil; tc.siblingIsDown {
			sibling.Status.Conditions = nil
		}
		revision := &appsv1.ControllerRevision{ObjectMeta: metav1.ObjectMeta{Name: "old"}, Data: runtime.RawExtension{Raw: []byte(`{}`)}}
		for _, owned := range []metav1.Object{old, sibling, revision} {
			apistub.Own(db, owned)
		}
		got := why(t, db, old, sibling, revision, apistub.Quota("team", "requests.cpu="+tc.hard, "requests.cpu=2")).Findings
		if advises(got, answer.ReplacePod) != tc.want || len(got) == 0 {
			t.Errorf("%s: %+v", name, got)
		}
	}
}

func TestOnlyAStatefulSetsOwnClaimsAreOfferedForDeletion(t *testing.T) {
	for app, want := range map[string]bool{"db": true, "backup": false} {
		db := objects.StatefulSet("db", 1, objects.Spec())
		db.Spec.VolumeClaimTemplates = []v1.PersistentVolumeClaim{{ObjectMeta: metav1.ObjectMeta{Name: "data"}}}
		claim := &v1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Name: "data-db-20240101", Labels: map[string]string{objects.AppLabel: app}}}
		got := why(t, db, claim, apistub.Quota("team", "persistentvolumeclaims=1", "persistentvolumeclaims=1")).Findings
		if advises(got, answer.DeleteLeftClaims) != want {
			t.Errorf("labelled %s: %+v", app, got)
		}
	}
}

func TestALimitThatIsRaisedAlreadyIsNotLowered(t *testing.T) {
	d := objects.Deployment("web", 1, objects.Spec(objects.Guaranteed("memory=128Mi")))
	d.Namespace = apistub.Namespace
	all := apistub.Deployed(d, oomKill)
	d.Spec.Template.Spec = objects.Spec(objects.Guaranteed("memory=1Gi"))
	if got := why(t, all...).Findings; advises(got, answer.RaiseMemoryLimit) || got[0].OOM.Higher.String() != "1Gi" {
		t.Errorf("got %+v", got)
	}
}

func TestARefusedScaleDownIsNotHealthy(t *testing.T) {
	d := objects.Deployment("web", 3, objects.Spec())
	d.Namespace = apistub.Namespace
	web := apistub.Deployed(d, func(pod *v1.Pod) { apistub.Running(pod, "a") })
	*d.Spec.Replicas = 1
	web[1].(*appsv1.ReplicaSet).Status.Conditions = []appsv1.ReplicaSetCondition{{Type: appsv1.ReplicaSetReplicaFailure, Status: v1.ConditionTrue, Message: byWebhook}}

	db, pod := objects.StatefulSet("db", 0, objects.Spec()), apistub.Running(apistub.Pod("db-0"), "a")
	event := failedCreate(db, ago(time.Minute), byWebhook)
	event.Reason = "FailedDelete"
	apistub.Own(db, pod)
	for _, all := range [][]runtime.Object{web, {db, pod, event}} {
		if got := verdicts(t, all...); got != "[NotCreated] [NotCreated]" {
			t.Errorf("%T: got %s", all[0], got)
		}
	}
}

func yearly() *batchv1.CronJob {
	last := metav1.NewTime(time.Date(time.Now().Year()-2, 1, 1, 0, 0, 0, 0, time.UTC))
	return &batchv1.CronJob{ObjectMeta: metav1.ObjectMeta{Name: "tick"},
		Spec: batchv1.CronJobSpec{Schedule: "0 0 1 1 *", StartingDeadlineSeconds: new(int64(0))}, Status: batchv1.CronJobStatus{LastScheduleTime: &last}}
}

func TestAMissedRunOutlivesItsEvent(t *testing.T) {
	f := finding(t, yearly(), apistub.Quota("team", "count/jobs.batch=2", "count/jobs.batch=2"))
	if got := fmt.Sprint(f.Cause, " ", &f.Quota[0].Least); got != "RefusedByQuota 7" || advises([]answer.Finding{f}, answer.Retry) {
		t.Errorf("got %+v, want room for its history, and no retry past its deadline", f)
	}
	busy, elsewhere := yearly(), yearly()
	busy.Spec.ConcurrencyPolicy, busy.Status.Active = batchv1.ForbidConcurrent, []v1.ObjectReference{{Name: "tick-1"}}
	elsewhere.Status.LastScheduleTime.Time = elsewhere.Status.LastScheduleTime.Add(-2 * time.Hour)
	for cron, want := range map[*batchv1.CronJob]string{yearly(): "[NotCreated] [NotCreated]", busy: "[] []", elsewhere: "[] []"} {
		if got := verdicts(t, cron); got != want {
			t.Errorf("%+v: got %s, want %s", cron.Status, got, want)
		}
	}
}

func TestJobsThatNeedNoPodsHereAreNoTrouble(t *testing.T) {
	cron, failed, remote := yearly(), objects.Job("tick-1", 1, objects.Spec()), objects.Job("remote", 1, objects.Spec())
	cron.Status = batchv1.CronJobStatus{LastScheduleTime: ago(0), LastSuccessfulTime: ago(0)}
	failed.CreationTimestamp, failed.Status.Conditions = *ago(time.Hour), []batchv1.JobCondition{{Type: batchv1.JobFailed, Status: v1.ConditionTrue}}
	apistub.Own(cron, failed)
	remote.Spec.ManagedBy = new("example.com/queue")
	for _, all := range [][]runtime.Object{{cron, failed}, {remote}} {
		if got := verdicts(t, all...); got != "[] []" {
			t.Errorf("%T: got %s", all[0], got)
		}
	}
}
