package integration

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"headroom.internal/headroom/internal/base/version"
	"headroom.internal/headroom/pkg/apis/nodefacts/v1alpha1"
	"headroom.internal/headroom/test/cluster"
	"headroom.internal/headroom/test/objects"
)

func TestAgentDescribesItsNode(t *testing.T) {
	t.Parallel()
	e := shared.Join(t)
	node := e.Node(cluster.NodeOptions{
		Kubelet: func(k *cluster.KubeletConfig) {
			cluster.NUMA("restricted", "pod")(k)
			k.ReservedSystemCPUs, k.KubeReserved = "", map[string]string{"cpu": "1500m"} // the kubelet picks two CPUs
			k.CPUManagerPolicyOptions, k.AllowedUnsafeSysctls = map[string]string{"full-pcpus-only": "true"}, []string{"net.core.*"}
		},
		Devices: []cluster.Devices{{Resource: agentNIC, List: []cluster.Device{
			{Zones: []int64{0}}, {Zones: []int64{0, 1}}, {}, {Zones: []int64{1}, Unhealthy: true},
		}}},
	})
	want := v1alpha1.NodeFactsSpec{
		Kubelet: v1alpha1.KubeletSettings{
			Version: version.Kubernetes, TopologyManagerPolicy: "restricted", TopologyManagerScope: "pod",
			CPUManagerPolicy: "static", CPUManagerPolicyOptions: map[string]string{"full-pcpus-only": "true"}, ReservedCPUs: "0,8",
			MemoryManagerPolicy: "Static", AllowedUnsafeSysctls: []string{"net.core.*"}, PodLevelResources: true,
		},
		AppArmor: new(false),
		Devices: []v1alpha1.DevicePool{{Resource: agentNIC, Unplaced: 1, Groups: []v1alpha1.DeviceGroup{
			{Healthy: 1}, {Zones: []int32{0}, Healthy: 1}, {Zones: []int32{0, 1}, Healthy: 1},
		}}},
	}
	for id, reserved := range []int64{100 * cluster.Mi, 0} {
		zone := v1alpha1.Zone{ID: int32(id), Distances: [][]int32{{10, 20}, {20, 10}}[id], Memory: []v1alpha1.ZoneMemory{
			{Resource: "hugepages-1Gi", Total: 4 * cluster.Gi, Allocatable: 4 * cluster.Gi},
			{Resource: "memory", Total: 16 * cluster.Gi, Allocatable: 12*cluster.Gi - reserved},
		}}
		for cpu := 4 * id; cpu < 4*id+4; cpu++ {
			zone.Cores = append(zone.Cores, v1alpha1.Core{CPUs: fmt.Sprintf("%d,%d", cpu, cpu+8), Socket: int32(id)})
		}
		want.Zones = append(want.Zones, zone)
	}

	t.Log("from configz")
	a := startAgentUnderTest(e, node, cluster.AgentOptions{})
	a.awaitSpec(want)
	a.process.Stop()

	t.Log("from the file, with nothing to change")
	a = startAgentUnderTest(e, node, cluster.AgentOptions{ConfigFile: true})
	a.awaitSpec(want)
	if writes := a.writes("nodefacts"); writes != 0 {
		t.Errorf("a restarted agent wrote the same facts %v times", writes)
	}
	if table := e.Kubectl("get", "nodefacts", node.Name).Stdout; !strings.Contains(strings.Join(strings.Fields(table), " "), "restricted pod static Static 0,8") {
		t.Errorf("kubectl shows:\n%s", table)
	}

	t.Log("a device fails, and the host takes hugepages")
	e.Must(node.SetDeviceHealth(agentNIC, 0, false))
	e.Must(node.SetFreeHugePages(1, cluster.Gi, 1))
	want.Devices[0].Groups[1] = v1alpha1.DeviceGroup{Zones: []int32{0}, Unhealthy: 1}
	want.Zones[1].Memory[0].TakenByHost = 3 * cluster.Gi
	a.awaitSpec(want)
}

func TestAgentFollowsPods(t *testing.T) {
	t.Parallel()
	for name, gates := range map[string]map[string]bool{"through the Pods API": {}, "as before 1.37": {"PodsAPI": false}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := shared.Join(t)
			node := e.Node(cluster.NodeOptions{
				Kubelet: func(k *cluster.KubeletConfig) {
					cluster.SingleNUMANode(k)
					maps.Copy(k.FeatureGates, gates)
				},
				Devices: []cluster.Devices{cluster.DevicesIn(agentNIC, 0, 0, 1)},
			})
			if len(gates) > 0 {
				letAgentListPods(e, node)
			}
			a := startAgentUnderTest(e, node, cluster.AgentOptions{})
			if _, err := os.Stat(filepath.Join(node.RootDir, "pods-api", "pods-api.sock")); len(gates) > 0 && err == nil {
				t.Fatal("the kubelet serves the Pods API all the same")
			}
			history := a.history()
			first, rejected := agentFollowsHoldings(a)
			agentFollowsStaticPods(a)
			for _, spec := range history() {
				if h := holdingOf(&spec, first); h != nil && (h.CPUs != "1,8-9" || len(h.Devices) != 1 || len(h.Memory) < 2) {
					t.Errorf("part of a pod was published: %+v", h)
				}
				if h := holdingOf(&spec, rejected); h != nil {
					t.Errorf("a rejected pod was published: %+v", h)
				}
			}
		})
	}
}

func agentFollowsHoldings(a *agentUnderTest) (first, rejected *v1.Pod) {
	a.T.Log("an init container keeps its CPUs and devices, and its memory until it ends")
	first = objects.Pod("db-0", objects.Spec(objects.Guaranteed("cpu=1 memory=1Gi hugepages-1Gi=1Gi")))
	setup := objects.Guaranteed("cpu=3 memory=3Gi " + agentNIC + "=2")
	setup.Name = "setup"
	first.Spec.NodeName, first.Spec.InitContainers = a.node.Name, []v1.Container{setup}
	a.Create(first)
	zone0 := []int32{0}
	want := &v1alpha1.PodHolding{
		UID: first.UID, CPUs: "1,8-9",
		Memory: []v1alpha1.MemoryBlock{
			{Container: "app", Resource: "hugepages-1Gi", Zones: zone0, Bytes: cluster.Gi},
			{Container: "app", Resource: "memory", Zones: zone0, Bytes: cluster.Gi},
			{Container: "setup", Resource: "memory", Zones: zone0, Bytes: 2 * cluster.Gi},
		},
		Devices: []v1alpha1.HeldDevices{{Resource: agentNIC, Zones: zone0, Healthy: 2}},
	}
	ofFirst := func(s *v1alpha1.NodeFactsSpec) *v1alpha1.PodHolding { return holdingOf(s, first) }
	awaitFacts(a, "the holding", want, ofFirst)
	a.Eventually("the init container to end", func() error { return a.node.ExitContainer(first, "setup", cluster.Exit{}) })
	want.Memory = want.Memory[:2]
	awaitFacts(a, "the init container's memory to be freed", want, ofFirst)

	a.T.Log("a pod is rejected at its second container, and another ends")
	rejected = objects.Pod("rejected", objects.Spec(objects.Guaranteed("cpu=1"), objects.Guaranteed("cpu=8")))
	job := objects.Pod("job", objects.Spec(objects.Guaranteed("cpu=1")))
	rejected.Spec.NodeName, job.Spec.NodeName, job.Spec.RestartPolicy = a.node.Name, a.node.Name, v1.RestartPolicyNever
	a.Create(job, rejected)
	a.WaitRejections(1)
	a.awaitHolders(first, job)
	a.Eventually("the job to end", func() error { return a.node.ExitContainer(job, "app", cluster.Exit{}) })
	a.awaitHolders(first)

	a.T.Log("a pod is recreated under its name")
	a.Delete(first, client.GracePeriodSeconds(0))
	second := a.Resident("db-0", a.node, objects.Guaranteed("cpu=2"))
	a.awaitHolders(second)
	return first, rejected
}

func agentFollowsStaticPods(a *agentUnderTest) {
	a.T.Log("static pods come and go")
	infra := objects.HiddenPod("infra", objects.Burstable("cpu=1500m"))
	infra.Spec.Containers[0].Ports = []v1.ContainerPort{{ContainerPort: 80, HostPort: 8080}}
	infra.Spec.TerminationGracePeriodSeconds = new(int64(600))
	mirrored := objects.Pod("mirrored", objects.Spec())
	mirrored.Namespace = a.Namespace
	for _, pod := range []*v1.Pod{objects.HiddenPod("rejected", objects.Burstable("cpu=100")), infra, mirrored} {
		a.Must(a.node.AddStaticPod(pod))
	}
	mirror := a.WaitRunning("mirrored", 1)[0]
	for _, got := range a.awaitStaticPods("infra", "mirrored").Spec.StaticPods {
		want := v1alpha1.StaticPod{
			UID: got.UID, Namespace: "missing", Name: "infra-" + a.node.Name,
			Requests: objects.Resources("cpu=1500m"), HostPorts: []v1alpha1.HostPort{{Protocol: "TCP", Port: 8080}},
		}
		if got.Name == mirror.Name {
			uid := types.UID(mirror.Annotations[v1.MirrorPodAnnotationKey])
			want = v1alpha1.StaticPod{UID: uid, Namespace: a.Namespace, Name: mirror.Name, Requests: objects.Resources("cpu=100m")}
		}
		if diff := cmp.Diff(want, got); diff != "" {
			a.T.Error(diff)
		}
	}
	a.Must(a.node.RemoveStaticPod("infra"))
	a.awaitStaticPods("mirrored")
	a.Must(a.node.AddStaticPod(infra)) // under the same UID
	a.awaitStaticPods("infra", "mirrored")
}
