package integration

import (
	"fmt"
	"testing"

	v1 "k8s.io/api/core/v1"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/test/cluster"
	"headroom.internal/headroom/test/objects"
)

const packedGPU = "example.com/gpu"

func eightGPUsUnder(policy string) cluster.NodeOptions {
	return cluster.NodeOptions{Kubelet: cluster.NUMA(policy, "container"), Devices: []cluster.Devices{cluster.DevicesIn(packedGPU, 0, 0, 0, 0, 1, 1, 1, 1)}}
}

func takingGPUs(count int) v1.Container { return objects.Guaranteed(fmt.Sprint(packedGPU, "=", count)) }

// The scheduler's default spreading of a Deployment pulls against packing too.
func TestSmallPodsLeaveZonesWholeForLargeOnes(t *testing.T) {
	t.Parallel()
	for _, source := range []string{"agent", "exporter"} {
		t.Run(source, func(t *testing.T) {
			t.Parallel()
			e := shared.Join(t)
			nodes := e.Nodes(eightGPUsUnder("single-numa-node"), eightGPUsUnder("single-numa-node"))
			for _, node := range nodes {
				if source == "agent" {
					e.Agent(node, cluster.AgentOptions{})
				} else {
					e.Exporter(node)
				}
			}
			// Until the scheduler has both reports, it could send this pod to a kubelet that rejects it.
			probe := objects.Pod("probe", e.Spec(takingGPUs(5)))
			probe.Annotations = map[string]string{names.PolicyAnnotation: "single-numa-node"}
			e.Create(probe)
			e.WaitHeld("probe", 1, "2 node.s. had no NUMA zone with enough room")
			e.Delete(probe)

			e.Create(objects.Deployment("small", 4, e.Spec(takingGPUs(1))))
			e.WaitRunning("small", 4)
			e.Create(objects.Deployment("large", 3, e.Spec(takingGPUs(4))))
			e.WaitRunning("large", 3)
			e.ExpectRejections(0)
		})
	}
}

func TestAPodThatAsksForAlignmentWaitsAndAnotherIsToldOfItsSplit(t *testing.T) {
	t.Parallel()
	e := shared.Join(t)
	node := e.Node(eightGPUsUnder("best-effort"))
	e.Agent(node, cluster.AgentOptions{})
	first := e.Resident("first", node, takingGPUs(3))
	e.Resident("second", node, takingGPUs(3))
	asking := func(name string) *v1.Pod {
		pod := objects.Pod(name, e.Spec(takingGPUs(2)))
		pod.Annotations = map[string]string{names.PolicyAnnotation: "restricted"}
		e.Create(pod)
		e.WaitHeld(name, 1, "must be aligned, but needs 2 "+packedGPU+" in one NUMA zone; the most free is 1")
		return pod
	}

	relents := asking("relents")
	e.Update(relents, func() { relents.Annotations = nil })
	e.WaitRunning("relents", 1)
	waitForPodEvent(e, "relents", "SplitAcrossZones", "split over NUMA zones 0 and 1")
	if splits := e.Metric(sharedScheduler, "headroom_split_placements_total", nil); splits < 1 {
		t.Errorf("the metric counts %v splits", splits)
	}
	e.Delete(relents)
	e.WaitGone("relents")

	asking("insists")
	e.Delete(first)
	e.WaitRunning("insists", 1)
	e.ExpectRejections(0)
}
