package pinned

import (
	"strings"
	"testing"

	"headroom.internal/headroom/internal/guard/guardtest"
	"headroom.internal/headroom/internal/guard/server"
)

func TestWarnModeRecordsWhatEnforceWouldHaveDone(t *testing.T) {
	r := newRig(t)
	r.recorded.Events = make(chan string, 10)
	r.WarnOnly = func(namespace string) bool { return namespace == guardtest.Tenant }
	r.Expect(server.PodsHook, guardtest.Question(nil, pinned("cpu=5"), guardtest.DryRun), "^warned")
	r.Expect(server.PodsHook, guardtest.Question(nil, pinned("cpu=1")), "^passed")
	r.Expect(server.PodsHook, guardtest.Question(nil, pinned("cpu=5")), "^warned")
	r.stopScheduler()
	r.Expect(server.PodsHook, guardtest.Question(nil, pinned("cpu=5")), "^warned")

	// Each goes on the pod and on its controller.
	want := []string{"HoldWaived", "HoldWaived", "DenialWaived", "DenialWaived"}
	if len(r.recorded.Events) != len(want) {
		t.Fatalf("%d Events, want %d", len(r.recorded.Events), len(want))
	}
	for _, reason := range want {
		if event := <-r.recorded.Events; !strings.Contains(event, reason) || !strings.Contains(event, "needs 5 cpu") {
			t.Errorf("got %q, want %s with the shortage", event, reason)
		}
	}
}
