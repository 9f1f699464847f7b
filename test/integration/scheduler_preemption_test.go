package integration

import (
	"testing"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"headroom.internal/headroom/test/cluster"
	"headroom.internal/headroom/test/harness"
	"headroom.internal/headroom/test/objects"
)

// preempted counts the pods of the test's namespace that a scheduler has evicted.
func preempted(e *harness.Env) int {
	events := &v1.EventList{}
	e.Must(e.Cluster.Objects.List(e.Ctx, events, client.InNamespace(e.Namespace), client.MatchingFields{"reason": "Preempted"}))
	victims := sets.New[types.UID]()
	for _, event := range events.Items {
		victims.Insert(event.InvolvedObject.UID)
	}
	return victims.Len()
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
	small.TerminationGracePeriodSeconds = new(int64(600))
	e.Create(objects.Deployment("small", 1, small))
	victim := e.WaitRunning("small", 1)[0]
	letStop := node.DelayStop(victim)
	t.Cleanup(letStop)

	big := zonedSpec(e, 7)
	big.PriorityClassName = highPriority(e, "big")
	e.Create(objects.Pod("big", big))
	e.WaitPods("small", 1, "a replacement that the scheduler has tried", func(pod *v1.Pod) bool {
		return pod.UID != victim.UID && (pod.Spec.NodeName != "" || objects.HeldBecause(pod) != "")
	})
	letStop()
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
	web := startRefiller(e)
	e.Create(urgentPod(e, e.Spec().SchedulerName))
	web.expectGivingUp("urgent")
}
