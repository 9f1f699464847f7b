package integration

import (
	"fmt"
	"os"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"

	"headroom.internal/headroom/test/cluster"
	"headroom.internal/headroom/test/objects"
)

// These test the embedded cluster itself. A judge that rejected nothing would pass every other test.

func TestClusterKubeletRejectsWhatItShould(t *testing.T) {
	t.Parallel()
	e := shared.Join(t)
	broken := cluster.DevicesIn("example.com/gpu", 0)
	broken.FailAllocate = true
	node := e.Node(cluster.NodeOptions{
		Kubelet:    cluster.SingleNUMANode,
		Devices:    []cluster.Devices{cluster.DevicesIn("example.com/nic", 0, 0, 1, 1), broken},
		StaticPods: []*v1.Pod{objects.HiddenPod("infra", objects.Burstable("cpu=6"))},
	})
	confined := objects.Burstable("")
	confined.SecurityContext = &v1.SecurityContext{AppArmorProfile: &v1.AppArmorProfile{Type: v1.AppArmorProfileTypeRuntimeDefault}}

	for i, test := range []struct {
		container  v1.Container
		wantReason string
	}{
		{objects.Burstable("cpu=10"), "OutOfcpu"},
		{objects.Guaranteed("example.com/nic=3"), "TopologyAffinityError"},
		{objects.Guaranteed("hugepages-1Gi=6Gi"), "TopologyAffinityError"},
		{objects.Guaranteed("example.com/gpu=1"), "UnexpectedAdmissionError"},
		{confined, "AppArmor"},
	} {
		pod := objects.Pod(fmt.Sprint("doomed-", i), objects.Spec(test.container))
		pod.Spec.NodeName = node.Name
		e.Create(pod)
		if got := e.WaitRejections(i + 1)[i]; got.Reason != test.wantReason {
			t.Errorf("got %+v, want reason %s", got, test.wantReason)
		}
	}
	e.Resident("fits", node, objects.Guaranteed("cpu=4 example.com/nic=2 hugepages-1Gi=4Gi"))

	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", node.Kubelet.PID()))
	e.Must(err)
	if strings.Contains(string(status), "\nUid:\t0\t") {
		t.Error("the kubelet runs as real root")
	}
}

func TestClusterNodeOutlivesItsKubelet(t *testing.T) {
	t.Parallel()
	e := shared.Join(t)
	const nic = "example.com/nic"
	nodes := e.Nodes(
		cluster.NodeOptions{Kubelet: cluster.SingleNUMANode, Devices: []cluster.Devices{cluster.DevicesIn(nic, 0, 1)}},
		cluster.NodeOptions{DiskFull: true}, // Ready all the same, which eviction from the other needs
	)
	node := nodes[0]
	e.Exporter(node)

	pod := objects.Pod("app", objects.Spec(objects.Guaranteed(nic+"=1")))
	pod.Spec.NodeName = node.Name
	pod.Spec.InitContainers = []v1.Container{objects.Init("setup", objects.Guaranteed("")), objects.Sidecar("proxy", objects.Guaranteed(""))}
	e.Create(pod)
	e.WaitRunning("app", 1)

	e.Must(node.Kubelet.Restart(e.Ctx))
	e.Must(node.SetDeviceHealth(nic, 1, false))
	e.Eventually("one healthy device", func() error {
		object, err := node.Object(e.Ctx)
		if err == nil && object.Status.Allocatable.Name(nic, "").Value() != 1 {
			err = fmt.Errorf("allocatable is %v", object.Status.Allocatable)
		}
		return err
	})
	if restarts := e.WaitRunning("app", 1)[0].Status.ContainerStatuses[0].RestartCount; restarts != 0 {
		t.Errorf("the container restarted %d times with its kubelet", restarts)
	}

	e.Must(node.ExitContainer(pod, "app", cluster.OOMKilled))
	e.WaitPods("app", 1, "OOM-killed", lastEndedOOMKilled)

	e.Must(node.Lose(e.Ctx))
	e.WaitPods("app", 1, "evicted", func(pod *v1.Pod) bool { return pod.DeletionTimestamp != nil })
	e.Must(node.Kubelet.Start(e.Ctx))
	e.WaitGone("app")
}

func lastEndedOOMKilled(pod *v1.Pod) bool {
	for _, status := range pod.Status.ContainerStatuses {
		if last := status.LastTerminationState.Terminated; last != nil && last.Reason == cluster.OOMKilled.Reason {
			return true
		}
	}
	return false
}
