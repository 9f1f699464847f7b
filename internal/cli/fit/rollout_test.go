package fit

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/model/rollout"
	"headroom.internal/headroom/test/apistub"
	"headroom.internal/headroom/test/objects"
)

func TestADaemonSetThatMatchesNoNodeDoesNotFit(t *testing.T) {
	spec := objects.Spec()
	spec.NodeSelector = map[string]string{"pool": "misspelt"}
	got := try(t, twoNodes(t), objects.DaemonSet("logs", spec)).Workloads[0]
	if got.Verdict != answer.DoesNotFit || got.Obstacles == nil || got.Obstacles.Groups[0].Filter != "NodeAffinity" {
		t.Errorf("got %+v", got)
	}
}

func TestACronJobNeedsAPlaceForItsNextJob(t *testing.T) {
	for name, tc := range map[string]struct {
		hard   string
		own    bool
		policy batchv1.ConcurrencyPolicy
		want   answer.Verdict
	}{
		"another Job has the only place": {"count/jobs.batch=1", false, batchv1.ReplaceConcurrent, answer.DoesNotFit},
		"its own Job stays as history":   {"count/jobs.batch=1", true, batchv1.ForbidConcurrent, answer.DoesNotFit},
		"its own Job is replaced":        {"count/jobs.batch=1", true, batchv1.ReplaceConcurrent, answer.Fits},
		"one place is left":              {"count/jobs.batch=2", false, batchv1.AllowConcurrent, answer.Fits},
	} {
		job := objects.Job("earlier", 1, objects.Spec())
		cron := &batchv1.CronJob{ObjectMeta: metav1.ObjectMeta{Namespace: apistub.Namespace, Name: "tick"}, Spec: batchv1.CronJobSpec{
			Schedule: "* * * * *", ConcurrencyPolicy: tc.policy, JobTemplate: batchv1.JobTemplateSpec{Spec: job.Spec},
		}}
		if tc.own {
			job.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(cron, batchv1.SchemeGroupVersion.WithKind("CronJob"))}
		}
		got := try(t, twoNodes(t, job, apistub.Quota("limit", tc.hard, "count/jobs.batch=1")), cron).Workloads[0]
		if got.Verdict != tc.want || got.Verdict == answer.Fits && *got.Spare == 0 {
			t.Errorf("%s: %s, and quota says %q", name, got.Verdict, got.QuotaStops)
		}
	}
}

func TestAnUpdateHasItsCourseOverTheNodes(t *testing.T) {
	for name, tc := range map[string]struct {
		size     string
		strategy appsv1.DeploymentStrategyType
		want     rollout.Outcome
		lost     int64
		blockers int
	}{
		"a surge with room":    {"cpu=1", appsv1.RollingUpdateDeploymentStrategyType, rollout.Finishes, 0, 0},
		"a surge without":      {"cpu=2", appsv1.RollingUpdateDeploymentStrategyType, rollout.Stalls, 0, 2},
		"larger than any node": {"cpu=5", appsv1.RecreateDeploymentStrategyType, rollout.Loses, 2, 0},
	} {
		nodes := []string{"a", "b"}
		live := apistub.Deployed(web(2, "cpu=3"), func(pod *v1.Pod) {
			apistub.Running(pod, nodes[0])
			nodes = nodes[1:]
		})
		update := web(2, tc.size)
		update.Spec.Strategy.Type = tc.strategy
		got := try(t, twoNodes(t, live...), update).Workloads[0].Rollout
		if got == nil || got.Outcome != tc.want || got.Lost != tc.lost || len(got.Blockers) != tc.blockers || got.Certain {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}
