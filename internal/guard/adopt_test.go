package guard

import (
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"

	"headroom.internal/headroom/test/objects"
)

func TestAdoption(t *testing.T) {
	for name, tc := range map[string]struct {
		scheduler, node, flag string
		leaseAge              time.Duration
		want                  string
	}{
		"the default scheduler's pod is taken": {scheduler: v1.DefaultSchedulerName, want: "^patched"},
		"in warn mode too":                     {scheduler: v1.DefaultSchedulerName, flag: "--mode=warn", want: "^patched"},
		"another scheduler's pod is left":      {scheduler: "gang", want: "^passed"},
		"a pinned pod is left":                 {scheduler: v1.DefaultSchedulerName, node: "n1", want: "^passed"},
		"a dead scheduler gets nothing":        {scheduler: v1.DefaultSchedulerName, leaseAge: 2 * time.Hour, want: "^warned: .*not running"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, tc.flag)
			r.schedulerRenewed(tc.leaseAge)
			pod := objects.Pod("web", objects.Spec())
			pod.Spec.SchedulerName, pod.Spec.NodeName = tc.scheduler, tc.node
			r.expect(adoptHook, question(nil, pod), tc.want)
		})
	}
}
