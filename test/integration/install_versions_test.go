package integration

import (
	"errors"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"

	"headroom.internal/headroom/test/cluster"
	"headroom.internal/headroom/test/harness"
	"headroom.internal/headroom/test/objects"
)

// One cluster goes through every supported release. The oldest also hosts the tests of the installed cluster.
func TestInstallServesEachReleaseAndFollowsAnUpgrade(t *testing.T) {
	t.Parallel()
	e := harness.Own(t, cluster.Options{NoControllers: true, EmulatedVersion: "1.34"})
	e.BareNode("only", "cpu=4 memory=4Gi")
	schedules := func(name string) {
		t.Helper()
		doomed := e.Spec()
		doomed.OS = &v1.PodOS{Name: v1.Windows}
		e.Create(objects.Pod(name, e.Spec()), objects.Pod(name+"-doomed", doomed))
		waitScheduled(e, name)
		e.WaitHeld(name+"-doomed", 1, `(?i)windows.*What would help`)
	}
	// A restart of the API server on a busy machine could outlast a Lease.
	scheduler := e.Scheduler(cluster.SchedulerOptions{Args: []string{"--leader-elect=false"}})
	schedules("on-1.34")
	for _, release := range []string{"1.35", "1.36"} {
		scheduler.Stop()
		e.Must(e.Cluster.RestartAPIServer(e.Ctx, release))
		e.Must(scheduler.Start(e.Ctx))
		schedules("on-" + release)
	}
	expectNothingForbidden(e, scheduler)

	e.Must(e.Cluster.RestartAPIServer(e.Ctx, ""))
	e.Eventually("the scheduler to exit for a restart", func() error {
		if scheduler.Running() {
			return errors.New("it runs")
		}
		return nil
	})
	before := scheduler.Log()
	if !strings.Contains(before, "exiting to be restarted") {
		t.Fatalf("it ended for another reason:\n%s", scheduler.LogTail(10))
	}
	e.Must(scheduler.Start(e.Ctx))
	schedules("on-1.37")
	if all, old := strings.Count(scheduler.Log(), "Emulating"), strings.Count(before, "Emulating"); old != 3 || all != old {
		t.Errorf("it emulated %d times before the upgrade and %d after, want 3 and 0", old, all-old)
	}
}
