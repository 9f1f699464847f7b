package integration

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/test/cluster"
	"headroom.internal/headroom/test/harness"
)

func TestCLIDoctorFollowsThePrograms(t *testing.T) {
	t.Parallel()
	e := harness.Own(t, cluster.Options{NoControllers: true})
	e.Must(e.Cluster.InstallFactsCRD(e.Ctx))
	expect := func(wantCode int, want string, args ...string) {
		t.Helper()
		e.Eventually("the doctor to say "+want, func() error {
			out, code := e.Plugin(append([]string{"doctor", "-o", "json"}, args...)...)
			var a answer.Doctor
			if err := json.Unmarshal([]byte(out.Stdout), &a); err != nil {
				t.Fatal(err, out.Stderr)
			}
			var got []string
			for _, part := range a.Parts {
				got = append(got, string(part.State))
			}
			for _, node := range a.Nodes {
				got = append(got, string(node.Knowledge))
			}
			if code != wantCode || strings.Join(got, " ") != want {
				return fmt.Errorf("it exits %d with %s", code, out.Stdout)
			}
			return nil
		})
	}
	nodes := e.Nodes(cluster.NodeOptions{Kubelet: cluster.SingleNUMANode}, cluster.NodeOptions{})
	expect(1, "NotInstalled NotInstalled NotInstalled API API")

	e.Agent(nodes[0], cluster.AgentOptions{})
	scheduler := e.Scheduler(cluster.SchedulerOptions{Config: "leaderElection: {leaseDuration: 5m, renewDeadline: 4m}"})
	guard := e.Guard(cluster.GuardOptions{})
	labelNamespace(e, "pod-security.kubernetes.io/enforce", "restricted")
	expect(0, "Healthy Healthy Healthy Facts API", "--namespace="+e.Namespace)
	expect(2, "Unknown Unknown Unknown", "--as=stranger")

	// A guard fails open, so only the dry run shows that it has gone.
	guard.Kill()
	expect(1, "Healthy Healthy Unhealthy Facts API")
	scheduler.Stop()
	expect(1, "Unhealthy Healthy Unhealthy Facts API")
}
