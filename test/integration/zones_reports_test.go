package integration

import (
	"fmt"
	"strings"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"headroom.internal/headroom/internal/model/refusal"
	"headroom.internal/headroom/test/cluster"
	"headroom.internal/headroom/test/harness"
	"headroom.internal/headroom/test/objects"
)

func awaitZonesMetric(e *harness.Env, scheduler *cluster.Process, name string, labels cluster.Labels, want float64) {
	e.T.Helper()
	e.Eventually(fmt.Sprint(name, labels, " to be ", want), func() error {
		if got := e.Metric(scheduler, name, labels); got != want {
			return fmt.Errorf("it is %v", got)
		}
		return nil
	})
}

// One scheduler lives through all the steps, which build on each other. A pod that it stops holding
// is rejected by the kubelet, which also shows that the hold was right.
func TestZonesReportsComeAndGo(t *testing.T) {
	t.Parallel()
	e := harness.Own(t, cluster.Options{})
	scheduler := e.Scheduler(cluster.SchedulerOptions{Args: []string{"--leader-elect=false"},
		Config: "profiles: [{pluginConfig: [{name: RejectionBackoff, args: {initialBackoff: 1h, maxBackoff: 1h}}]}]"})
	const nic = "example.com/nic"
	brokenNIC := cluster.DevicesIn(nic, 0)
	brokenNIC.FailAllocate = true
	nodes := e.Nodes(zonedNode, cluster.NodeOptions{Devices: []cluster.Devices{brokenNIC}, Kubelet: func(k *cluster.KubeletConfig) {
		cluster.SingleNUMANode(k)
		k.CPUManagerPolicyOptions = map[string]string{"full-pcpus-only": "true"}
	}})
	plain, wholeCores := nodes[0], nodes[1]

	send := func(name string, node *cluster.Node, limits string) {
		pod := objects.Pod(name, e.Spec(objects.Guaranteed(limits)))
		pod.Spec.NodeSelector[v1.LabelHostname] = node.Name
		e.Create(pod)
	}
	awaitRejected := func(name string) {
		t.Helper()
		e.WaitPods(name, 1, "rejected", func(pod *v1.Pod) bool { return pod.Status.Phase == v1.PodFailed })
	}
	awaitReports := func(source refusal.Source, state string, want float64) {
		t.Helper()
		awaitZonesMetric(e, scheduler, "headroom_node_reports", cluster.Labels{"source": string(source), "state": state}, want)
	}

	t.Log("With no CRD, pods are placed. Both are then installed.")
	send("early", plain, "cpu=500m")
	e.WaitRunning("early", 1)
	e.Must(e.Cluster.InstallFactsCRD(e.Ctx))
	e.Must(e.Cluster.InstallTopologyCRD(e.Ctx))
	plainAgent, wholeCoresAgent := e.Agent(plain, cluster.AgentOptions{}), e.Agent(wholeCores, cluster.AgentOptions{})
	e.Exporter(wholeCores)
	awaitReports(refusal.Facts, "live", 2)
	awaitReports(refusal.Topology, "live", 1)
	if lines := strings.Count(scheduler.Log(), "The CRD is not installed"); lines != 2 {
		t.Errorf("the absent CRDs were logged %d times, want once each", lines)
	}

	t.Log("A foreseen rejection teaches nothing. A missed one does, and is counted and logged.")
	pinned := objects.Pod("pinned", zonedSpec(e, 8))
	pinned.Spec.NodeName = plain.Name
	e.Create(pinned)
	awaitZonesMetric(e, scheduler, "headroom_kubelet_rejections_total", nil, 1)
	// A pod that ends is suspected of a rejection until its reason is known, and the gauge may still show that.
	awaitZonesMetric(e, scheduler, "headroom_lessons", nil, 0)
	e.Consistently(time.Second, "no lesson and no miss", func() error {
		lessons, missed := e.Metric(scheduler, "headroom_lessons", nil), e.Metric(scheduler, "headroom_missed_rejections_total", nil)
		if lessons+missed > 0 {
			return fmt.Errorf("%v lessons, %v missed", lessons, missed)
		}
		return nil
	})
	send("device", wholeCores, "cpu=500m "+nic+"=1")
	awaitZonesMetric(e, scheduler, "headroom_missed_rejections_total", cluster.Labels{"reason": refusal.ReasonUnexpected}, 1)
	awaitZonesMetric(e, scheduler, "headroom_lessons", nil, 1)
	e.Eventually("the miss to be logged with the facts", func() error {
		if _, entry, _ := strings.Cut(scheduler.Log(), "a pod that the model admits"); !strings.Contains(entry, "full-pcpus-only") {
			return fmt.Errorf("the log ends: %s", scheduler.LogTail(3))
		}
		return nil
	})

	t.Log("Malformed facts spoil only their node.")
	send("wide", plain, "cpu=8")
	send("odd", wholeCores, "cpu=3")
	e.WaitHeld("wide", 1, zoneShortage(8, 7, 0, plain))
	e.WaitHeld("odd", 1, "whole cores")
	plainAgent.Kill()
	_, err := e.Cluster.Dynamic.Resource(cluster.Facts).Patch(e.Ctx, plain.Name, types.MergePatchType,
		[]byte(`{"spec":{"pods":[{"uid":"ghost","cpus":"900"}]}}`), metav1.PatchOptions{})
	e.Must(err)
	awaitRejected("wide")
	awaitReports(refusal.Facts, "malformed", 1)
	awaitReports(refusal.Facts, "live", 1)
	e.WaitHeld("odd", 1, "whole cores")

	t.Log("A dead agent's facts lapse, and its node falls back to the exporter, which knows nothing of cores.")
	wholeCoresAgent.Kill()
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: v1.NamespaceNodeLease, Name: "headroom-agent-" + wholeCores.Name}}
	e.Update(lease, func() { lease.Spec.LeaseDurationSeconds = new(int32(1)) })
	awaitRejected("odd")
	awaitReports(refusal.Facts, "stale", 1)
	send("wide-too", wholeCores, "cpu=8")
	e.WaitHeld("wide-too", 1, zoneShortage(8, 7, 0, wholeCores))

	t.Log("Both CRDs are removed.")
	e.Kubectl("delete", "crd", cluster.Facts.GroupResource().String(), cluster.Topologies.GroupResource().String())
	awaitRejected("wide-too")
	awaitZonesMetric(e, scheduler, "headroom_node_reports", nil, 0)

	t.Log("One comes back.")
	e.Must(e.Cluster.InstallTopologyCRD(e.Ctx))
	e.Exporter(plain)
	awaitReports(refusal.Topology, "live", 1)
}
