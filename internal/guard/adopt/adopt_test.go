package adopt

import (
	"testing"

	v1 "k8s.io/api/core/v1"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/guard/guardtest"
	"headroom.internal/headroom/internal/guard/server"
	"headroom.internal/headroom/test/objects"
)

func newRig(t testing.TB, live bool) guardtest.Caller {
	check := &Check{SchedulerName: names.Scheduler, SchedulerIsLive: func() bool { return live }}
	return guardtest.NewCaller(t, map[string]server.Reviewer{server.AdoptHook: check.Review})
}

func TestAdoption(t *testing.T) {
	for name, tc := range map[string]struct {
		scheduler, node string
		dead            bool
		want            string
	}{
		"the default scheduler's pod is taken": {scheduler: v1.DefaultSchedulerName, want: "^patched"},
		"another scheduler's pod is left":      {scheduler: "gang", want: "^passed"},
		"a pinned pod is left":                 {scheduler: v1.DefaultSchedulerName, node: "n1", want: "^passed"},
		"a dead scheduler gets nothing":        {scheduler: v1.DefaultSchedulerName, dead: true, want: "^warned: .*not running"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, !tc.dead)
			pod := objects.Pod("web", objects.Spec())
			pod.Spec.SchedulerName, pod.Spec.NodeName = tc.scheduler, tc.node
			r.Expect(server.AdoptHook, guardtest.Question(nil, pod), tc.want)
		})
	}
}
