package integration

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	v1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.internal/headroom/test/cluster"
	"headroom.internal/headroom/test/harness"
	"headroom.internal/headroom/test/objects"
)

// zonedNode has two zones of 7 CPUs, and admits no container that spans them.
var zonedNode = cluster.NodeOptions{Kubelet: cluster.SingleNUMANode}

func zonedSpec(e *harness.Env, cpus int) v1.PodSpec {
	return e.Spec(objects.Guaranteed(fmt.Sprint("cpu=", cpus)))
}

// awaitZones returns once the scheduler has a report of the test's node. That shows in its words for a pod that
// is refused either way, since zones are judged before the operating system.
func awaitZones(e *harness.Env) {
	e.T.Helper()
	probe := objects.Pod("probe", e.Spec(objects.Guaranteed("cpu=500m hugepages-1Gi=5Gi")))
	probe.Labels[v1.LabelOSStable] = "windows"
	e.Create(probe)
	e.WaitHeld("probe", 1, "NUMA")
	e.Delete(probe)
	e.WaitGone("probe")
}

func zoneShortage(cpus, free, zone int, node *cluster.Node) string {
	return fmt.Sprintf("needs %d exclusive CPUs in one NUMA zone; the most free is %d, in zone %d of %s", cpus, free, zone, node.Name)
}

// Each time, the node's total has room for one more pod than its zones do.
func TestZonesFillInABurst(t *testing.T) {
	t.Parallel()
	e := shared.Join(t)
	node := e.Node(zonedNode)
	agent := e.Agent(node, cluster.AgentOptions{})
	awaitZones(e)

	e.Create(objects.Deployment("first", 7, zonedSpec(e, 2)))
	e.WaitRunning("first", 6)
	e.WaitHeld("first", 1, zoneShortage(2, 1, 0, node))

	// With the agent paused, every departure and arrival is the scheduler's to count.
	agent.Pause()
	e.Delete(objects.Deployment("first", 0, v1.PodSpec{}))
	e.WaitGone("first")
	e.Create(objects.Deployment("second", 3, zonedSpec(e, 4)))
	e.WaitRunning("second", 2)
	e.WaitHeld("second", 1, zoneShortage(4, 3, 0, node))
	e.Create(objects.Deployment("rest", 2, zonedSpec(e, 3)))
	e.WaitRunning("rest", 2)
	e.ExpectRejections(0)
}

func TestZonesCountPodsOfOtherSchedulers(t *testing.T) {
	t.Parallel()
	e := shared.Join(t)
	node := e.Node(zonedNode)
	e.Agent(node, cluster.AgentOptions{}).Pause()
	awaitZones(e)
	foreign := zonedSpec(e, 4)
	foreign.SchedulerName = v1.DefaultSchedulerName
	e.Create(objects.Pod("a", foreign), objects.Pod("b", foreign))
	e.WaitRunning("", 2)

	e.Create(objects.Pod("ours", zonedSpec(e, 5)))
	e.WaitHeld("ours", 1, zoneShortage(5, 3, 0, node))
	e.Delete(e.Pods("a")[0])
	e.WaitRunning("ours", 1)
	e.ExpectRejections(0)
}

// zonedPreemption fills zone 0 with pods "top" and "low", and puts "middle" in zone 1. Then comes a pod that needs
// more than evicting "low" would free there, though the node's total would then do.
func zonedPreemption(t *testing.T, report func(*harness.Env, *cluster.Node)) {
	t.Parallel()
	e := shared.Join(t)
	node := e.Node(zonedNode)
	ranked := func(name string, priority int32, cpus int) *v1.Pod {
		class := &schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: e.Namespace + "-" + name}, Value: priority}
		e.Create(class)
		pod := objects.Pod(name, zonedSpec(e, cpus))
		pod.Spec.PriorityClassName = class.Name
		return pod
	}
	for _, pod := range []*v1.Pod{ranked("top", 400, 4), ranked("middle", 200, 5), ranked("low", 100, 3)} {
		pod.Spec.NodeName = node.Name
		e.Create(pod)
		e.WaitRunning(pod.Name, 1)
	}
	report(e, node)
	awaitZones(e)

	urgent := ranked("urgent", 300, 5)
	e.Eventually("the priority class to be known", func() error { return e.TryCreate(urgent) })
	e.WaitRunning("urgent", 1)
	var left []string
	for _, pod := range e.WaitRunning("", 3) {
		left = append(left, pod.Name)
	}
	if want := []string{"low", "top", "urgent"}; !slices.Equal(left, want) {
		t.Errorf("running after the preemption: %v, want %v", left, want)
	}
	e.ExpectRejections(0)
}

func TestZonesGuidePreemptionByFacts(t *testing.T) {
	zonedPreemption(t, func(e *harness.Env, node *cluster.Node) { e.Agent(node, cluster.AgentOptions{}) })
}

func TestZonesGuidePreemptionByTopology(t *testing.T) {
	zonedPreemption(t, func(e *harness.Env, node *cluster.Node) { e.Exporter(node) })
}

func TestZonesOfAnExporter(t *testing.T) {
	t.Parallel()
	e := shared.Join(t)
	node := e.Node(zonedNode)
	exporter := e.Exporter(node)
	awaitZones(e)

	e.Create(objects.Deployment("burst", 3, zonedSpec(e, 4)))
	running := e.WaitRunning("burst", 2)
	e.WaitHeld("burst", 1, zoneShortage(4, 3, 0, node))

	e.Delete(running[0])
	e.WaitPods("burst", 2, "running without the deleted one", func(pod *v1.Pod) bool { return objects.Running(pod) && pod.UID != running[0].UID })

	// The object now stays as it is, whatever it shows.
	exporter.Stop()
	e.Delete(objects.Deployment("burst", 0, v1.PodSpec{}))
	e.WaitGone("burst")
	e.Create(objects.Deployment("later", 7, zonedSpec(e, 2)))
	e.WaitRunning("later", 6)
	e.WaitHeld("later", 1, "NUMA")
	e.ExpectRejections(0)
	e.Eventually("the scheduler to stop waiting for the exporter", func() error {
		labels := cluster.Labels{"source": "NodeResourceTopology", "state": "stale"}
		if e.Metric(sharedScheduler, "headroom_node_reports", labels) == 0 {
			return errors.New("no topology is stale")
		}
		return nil
	})
}
