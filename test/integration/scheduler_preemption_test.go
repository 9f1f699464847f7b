package integration

import (
	"fmt"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"headroom.internal/headroom/test/cluster"
	"headroom.internal/headroom/test/harness"
	"headroom.internal/headroom/test/objects"
)

// preempted counts the pods of the test's namespace that a scheduler has evicted.
func preempted(e *harness.Env) int {
	events := &v1.EventList{}
	e.Must(e.Cluster.Objects.List(e.Ctx, events, client.InNamespace(e.Namespace), client.MatchingFields{"reason": "Preempted"}))
	return len(events.Items)
}

// Only the first zone can hold the preemptor, and the kubelet would put the victim's replacement there.
func TestAPreemptorKeepsTheZoneThatItCleared(t *testing.T) {
	t.Parallel()
	e := shared.Join(t)
	node := e.Node(cluster.NodeOptions{Kubelet: func(k *cluster.KubeletConfig) {
		cluster.SingleNUMANode(k)
		k.ReservedSystemCPUs = "4,12"
	}})
	e.Agent(node, cluster.AgentOptions{})
	awaitZones(e)
	small := zonedSpec(e, 2)
	small.TerminationGracePeriodSeconds = new(int64(10))
	small.Containers[0].Lifecycle = &v1.Lifecycle{PreStop: &v1.LifecycleHandler{Sleep: &v1.SleepAction{Seconds: 4}}}
	e.Create(objects.Deployment("small", 1, small))
	e.WaitRunning("small", 1)

	big := zonedSpec(e, 7)
	big.PriorityClassName = highPriority(e, "big")
	e.Create(objects.Pod("big", big))
	e.WaitRunning("big", 1)
	e.WaitRunning("small", 1)
	if evicted := preempted(e); evicted != 1 {
		t.Errorf("%d pods were preempted", evicted)
	}
	e.ExpectRejections(0)
}

// The stock scheduler puts each replacement into the room that was free all along, which the preemptor needs too.
func TestAPreemptorThatTheStockSchedulerUndoesStopsEvicting(t *testing.T) {
	t.Parallel()
	e := shared.Join(t)
	e.Node(cluster.NodeOptions{})
	web := e.Spec(objects.Burstable("cpu=5"))
	web.SchedulerName, web.TerminationGracePeriodSeconds = v1.DefaultSchedulerName, new(int64(10))
	web.Containers[0].Lifecycle = &v1.Lifecycle{PreStop: &v1.LifecycleHandler{Sleep: &v1.SleepAction{Seconds: 2}}}
	e.Create(objects.Deployment("web", 2, web))
	e.WaitRunning("web", 2)

	e.Create(urgentPod(e, e.Spec().SchedulerName))
	e.WaitHeld("urgent", 1, `evicts nobody for 30 minutes`)
	e.WaitRunning("web", 2)
	e.Consistently(3*time.Second, "no more than three evictions", func() error {
		if evicted := preempted(e); evicted > 3 {
			return fmt.Errorf("%d pods were preempted", evicted)
		}
		return nil
	})
}
