package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"

	"headroom.internal/headroom/test/cluster"
	"headroom.internal/headroom/test/objects"
)

func TestAgentFactsOutliveAShortAbsence(t *testing.T) {
	t.Parallel()
	e := shared.Join(t)
	node := e.Node(cluster.NodeOptions{Kubelet: cluster.SingleNUMANode})
	// The Lease lasts 15 seconds, so only the grace period can keep the facts for longer.
	a := startAgentUnderTest(e, node, cluster.AgentOptions{Args: []string{"--lease-renew-interval=5s"}})
	a.awaitHolders(e.Resident("a", node, objects.Guaranteed("cpu=5")), e.Resident("b", node, objects.Guaranteed("cpu=5")))
	waiting := objects.Pod("waiting", e.Spec(objects.Guaranteed("cpu=3")))
	e.Create(waiting)
	e.WaitHeld("waiting", 1, "NUMA")
	stillHeld := func() error {
		if e.Get(waiting); waiting.Spec.NodeName != "" {
			return fmt.Errorf("it was bound, and is %s", waiting.Status.Phase)
		}
		return nil
	}

	t.Log("a checkpoint is unreadable")
	path := filepath.Join(node.RootDir, "cpu_manager_state")
	whole, err := os.ReadFile(path)
	e.Must(err)
	e.Must(os.Truncate(path, int64(len(whole)/2)))
	e.Consistently(22*time.Second, "the pod to be held", stillHeld)
	e.Must(os.WriteFile(path, whole, 0o600))

	t.Log("the agent is replaced")
	a.process.Stop()
	lease, err := a.lease()
	e.Must(err)
	if seconds := *lease.Spec.LeaseDurationSeconds; seconds <= 15 || seconds > 90 {
		t.Errorf("the stopped agent left a Lease of %d seconds, want what is left of 90", seconds)
	}
	a = startAgentUnderTest(e, node, cluster.AgentOptions{Args: []string{"--grace-period=15s"}})
	e.Must(stillHeld())

	t.Log("the agent stops for good, and the node is judged without facts")
	a.process.Stop()
	e.WaitPods("waiting", 1, "rejected", func(pod *v1.Pod) bool { return pod.Status.Phase == v1.PodFailed })
}

func TestAgentLeavesItsReplacementsLeaseAlone(t *testing.T) {
	t.Parallel()
	e := shared.Join(t)
	node := e.Node(cluster.NodeOptions{})
	old := startAgentUnderTest(e, node, cluster.AgentOptions{Args: []string{"--lease-renew-interval=1h"}})
	replacement := startAgentUnderTest(e, node, cluster.AgentOptions{Args: []string{"--grace-period=0s"}})
	old.process.Stop()
	lease, err := replacement.lease()
	e.Must(err)
	if seconds := *lease.Spec.LeaseDurationSeconds; seconds != 180 {
		t.Errorf("the Lease is of %d seconds, want the replacement's 180", seconds)
	}
	replacement.process.Stop()
	if _, err := replacement.lease(); err == nil {
		t.Error("an agent with no grace period left its Lease")
	}
}
