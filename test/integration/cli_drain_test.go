package integration

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/test/cluster"
	"headroom.internal/headroom/test/objects"
)

func TestCLIFitCountsTheNodesThatThenLetAllRun(t *testing.T) {
	u := newCLIUser(t)
	add := func() *cluster.Node {
		node := u.Node(zonedNode)
		u.Agent(node, cluster.AgentOptions{})
		return node
	}
	model := add()
	u.Resident("other", model, objects.Guaranteed("cpu=4"))
	u.places(1)
	// By their totals, two nodes would do.
	wide := objects.Deployment("wide", 4, zonedSpec(u.Env, 4))
	u.says(1, "fit --like "+model.Name+" -f "+u.file(wide), "1 of 4 replicas would run", "2 more nodes like "+model.Name)

	add()
	u.Create(wide)
	u.WaitRunning("wide", 3)
	u.WaitHeld("wide", 1, "NUMA")
	add()
	u.WaitRunning("wide", 4)
}

func TestCLIDrainForecastsARealDrain(t *testing.T) {
	u := newCLIUser(t)
	old := u.Node(zonedNode)
	u.Agent(old, cluster.AgentOptions{})
	for i, workload := range []struct {
		name string
		cpus int
	}{{"wide", 6}, {"kept", 1}, {"web", 2}} {
		u.Create(objects.Deployment(workload.name, 1, zonedSpec(u.Env, workload.cpus)))
		u.WaitRunning("", i+1)
	}
	u.Create(objects.StatefulSet("db", 1, zonedSpec(u.Env, 2)))
	u.Resident("bare", old, objects.Guaranteed("cpu=1"))
	u.waitReady("", 5)
	u.forbidEviction("kept")

	// The other node has 1 and 5 CPUs free in its zones: enough in all for "wide", but not in one zone.
	other := u.Node(zonedNode)
	u.Agent(other, cluster.AgentOptions{})
	u.Resident("first", other, objects.Guaranteed("cpu=6"))
	u.Resident("second", other, objects.Guaranteed("cpu=2"))
	before := u.places(7)

	u.says(1, "drain "+old.Name, "is not safe", "needs 6 exclusive CPUs in one NUMA zone", "The budget kept allows no eviction")
	forecast := cliAnswer[answer.Drain](u, "drain", old.Name)
	if !maps.Equal(u.places(7), before) {
		t.Fatal("the forecast moved a pod")
	}
	fates, want := map[string]answer.Fate{}, map[string]string{"first": before["first"], "second": before["second"]}
	for _, pod := range forecast.Pods {
		app, _, _ := strings.Cut(pod.Pod.Name, "-")
		switch fates[app] = pod.Fate; pod.Fate {
		case answer.FateMoves:
			want[app] = fmt.Sprint(*pod.To)
		case answer.FateBlocked:
			want[app] = fmt.Sprint(pod.From)
		}
	}
	cliExpect(u, "the fates", fmt.Sprint(fates), "map[bare:Lost db:Moves kept:Blocked web:Moves wide:Waits]")

	// The budget never gives way, so kubectl tries until its time is up.
	command := slices.Concat(strings.Fields(forecast.Next[0].Command)[1:], []string{"--timeout=10s"})
	if _, err := u.Cluster.Kubectl(u.Ctx, command...); err == nil || !strings.Contains(err.Error(), "disruption budget") {
		t.Fatalf("the drain ends with %v, want it blocked by the budget", err)
	}
	u.WaitGone("bare")
	u.WaitPods("", 3, "running on the other node, or kept", func(pod *v1.Pod) bool {
		app := pod.Labels[objects.AppLabel]
		return objects.Running(pod) && (fates[app] == answer.FateBlocked || fates[app] == answer.FateMoves && pod.Spec.NodeName == other.Name)
	})
	u.WaitHeld("wide", 1, "")
	cliExpect(u, "where the pods are", fmt.Sprint(u.places(5)), fmt.Sprint(want))
	u.ExpectRejections(0)
}
