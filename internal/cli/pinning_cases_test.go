package cli

import (
	"fmt"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	appsdefaults "k8s.io/kubernetes/pkg/apis/apps/v1"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/pkg/apis/nodefacts/v1alpha1"
	"headroom.internal/headroom/test/apistub"
	"headroom.internal/headroom/test/objects"
)

// nodeWithVFs has four devices, each of which reports all those zones.
func nodeWithVFs(zones []int32, changes ...func(*nodeFacts)) all {
	node := pinningNode("a", append(changes, func(f *nodeFacts) {
		f.Devices = []v1alpha1.DevicePool{{Resource: "example.com/vf", Groups: []v1alpha1.DeviceGroup{{Zones: zones, Healthy: 4}}}}
	})...)
	node[0] = apistub.Node("a", "cpu=16 hugepages-1Gi=8Gi example.com/vf=4")
	return node
}

func TestADeviceWithNoZoneIsNotKnownToBePinned(t *testing.T) {
	fit := "fit --require-pinned -f " + manifestOf(t, objects.Deployment("du", 1, objects.Spec(objects.Guaranteed("cpu=2 example.com/vf=1"))))
	zoneless := apistub.New(t, nodeWithVFs(nil)...)
	expect(t, zoneless, fit, 2, "Pinned: unknown", "knows no zone for example.com/vf", "--any-zone=example.com/vf", "2 exclusive CPUs in zone 0")
	expect(t, zoneless, fit+" --any-zone=example.com/other", 2, "Pinned: unknown")
	expect(t, zoneless, fit+" --any-zone=example.com/vf", 0, "Pinned: yes")
	expect(t, apistub.New(t, nodeWithVFs(nil, topologyPolicy("none"))...), fit+" --any-zone=example.com/vf", 1, "Pinned: no")
	expect(t, apistub.New(t, nodeWithVFs([]int32{1})...), fit, 0, "Pinned: yes")
	expect(t, apistub.New(t, nodeWithVFs(nil, func(f *nodeFacts) { f.Zones = f.Zones[:1] })...), fit, 0, "Pinned: yes")
}

func TestAClaimIsNotKnownToBePinned(t *testing.T) {
	pod := apistub.Running(apistub.Pod("du", objects.Guaranteed("cpu=2")), "a")
	pod.Spec.ResourceClaims = []v1.PodResourceClaim{{Name: "nic", ResourceClaimName: new("nic")}}
	node := pinningNode("a", func(f *nodeFacts) { f.Pods = []v1alpha1.PodHolding{{UID: pod.UID, CPUs: "0-1"}} })
	expect(t, apistub.New(t, append(node, pod)...), "why du", 0, "Pinned: unknown", "The claim nic may get devices in another zone")
}

func TestPodLevelResourcesArePinnedAsTheirScopeSays(t *testing.T) {
	const fraction = "pod-level resources ask for 2500m"
	bare, whole := objects.Burstable(""), objects.Guaranteed("cpu=2")
	for name, tc := range map[string]struct {
		scope, memory, pod string
		container          v1.Container
		code               int
		says               []string
	}{
		"a fraction":                   {"pod", "None", "cpu=2500m", whole, 1, []string{fraction, "shared CPUs"}},
		"a fraction and pinned memory": {"pod", "Static", "cpu=2500m", whole, 1, []string{fraction, "!resize"}},
		"a fraction by container":      {"container", "Static", "cpu=2500m", whole, 0, []string{"2 exclusive CPUs in zone 0"}},
		"a part of the pool":           {"pod", "Static", "cpu=4", whole, 0, []string{": 2 exclusive CPUs in zone 0"}},
		"all the pool":                 {"pod", "Static", "cpu=4", bare, 0, []string{"the pod's pool of 4 exclusive CPUs in zone 0, with its memory"}},
		"the pool's pages may stray":   {"pod", "None", "cpu=4" + onePage, bare, 1, []string{"memoryManagerPolicy is None"}},
		"no pool":                      {"container", "Static", "cpu=4", bare, 1, []string{"topologyManagerScope is pod", "!Only a Guaranteed pod"}},
	} {
		t.Run(name, func(t *testing.T) {
			d := objects.Deployment("du", 1, objects.Spec(tc.container))
			d.Spec.Template.Spec.Resources = new(objects.Guaranteed(tc.pod).Resources)
			server := apistub.New(t, pinningNode("a", func(f *nodeFacts) {
				f.Kubelet.PodLevelResourceManagers, f.Kubelet.TopologyManagerScope, f.Kubelet.MemoryManagerPolicy = true, tc.scope, tc.memory
			})...)
			expect(t, server, "fit --require-pinned -f "+manifestOf(t, d), tc.code, tc.says...)
		})
	}
}

func TestPodsBelowAPartitionAreJudged(t *testing.T) {
	set := objects.StatefulSet("db", 3, objects.Spec(objects.Guaranteed("cpu=2500m")))
	set.Namespace = apistub.Namespace
	appsdefaults.SetObjectDefaults_StatefulSet(set)
	live := append(pinningNode("a", func(f *nodeFacts) { f.Kubelet.MemoryManagerPolicy = "None" }), set)
	for i := range 3 {
		pod := apistub.Running(apistub.Pod(fmt.Sprint("db-", i), set.Spec.Template.Spec.Containers...), "a")
		pod.Labels = set.Spec.Template.Labels
		apistub.Own(set, pod)
		live = append(live, pod)
	}
	server := apistub.New(t, live...)
	for _, partition := range []int32{2, 3} {
		update := objects.StatefulSet("db", 3, objects.Spec(objects.Guaranteed("cpu=2")))
		update.Spec.UpdateStrategy = appsv1.StatefulSetUpdateStrategy{
			Type: appsv1.RollingUpdateStatefulSetStrategyType, RollingUpdate: &appsv1.RollingUpdateStatefulSetStrategy{Partition: &partition}}
		expect(t, server, "fit --require-pinned -f "+manifestOf(t, update), 1, "asks for 2500m", fmt.Sprint(partition, " pods on a"), "!has no node")
	}
}

func TestAnUnchangedWorkloadIsJudgedOnEveryNode(t *testing.T) {
	d := objects.Deployment("du", 1, objects.Spec(objects.Guaranteed("cpu=2")))
	d.Spec.Template.Spec.SchedulerName = names.Scheduler
	// Spare room is counted only for a workload that is alone.
	files := []string{manifestOf(t, d.DeepCopy()), manifestOf(t, d.DeepCopy(), objects.Deployment("web", 1, sized("cpu=1")))}
	live := apistub.Deployed(d, func(pod *v1.Pod) { apistub.Running(pod, "a") })
	good := pinningNode("a", func(f *nodeFacts) {
		f.Kubelet.MemoryManagerPolicy, f.Pods = "None", []v1alpha1.PodHolding{{UID: live[2].(*v1.Pod).UID, CPUs: "0-1"}}
	})
	added := pinningNode("b", func(f *nodeFacts) { f.Kubelet.CPUManagerPolicy = "none" })
	for _, file := range files {
		expect(t, apistub.New(t, slices.Concat(live, good)...), "fit --require-pinned=du -f "+file, 0, "Pinned: yes")
		expect(t, apistub.New(t, slices.Concat(live, good, added)...), "fit --require-pinned=du -f "+file, 1, "may also choose b")
	}
}

func TestADeviceInTwoZonesIsFreeInBoth(t *testing.T) {
	server := apistub.New(t, nodeWithVFs([]int32{0, 1})...)
	expect(t, server, "nodes --zones", 0, "counts in each", "!Other pods")
	var free []int64
	for _, zone := range answerOf[answer.Nodes](t, server.Kubeconfig(), ExitYes, "nodes", "--zones").Nodes[0].Zones {
		free = append(free, zone.Resources[len(zone.Resources)-1].Free.Value())
	}
	if !slices.Equal(free, []int64{4, 4}) {
		t.Errorf("the zones have %v devices free", free)
	}
}

func TestAHookMustBePinnedOnlyIfNamed(t *testing.T) {
	hook := objects.Job("migrate", 1, sized("cpu=1"))
	hook.Annotations = map[string]string{"helm.sh/hook": "pre-install"}
	server := apistub.New(t, pinningNode("a")...)
	fit := "fit -f " + manifestOf(t, hook, objects.Deployment("du", 1, objects.Spec(objects.Guaranteed("cpu=2"))))
	expect(t, server, fit+" --require-pinned", 0, "Pinned: yes")
	expect(t, server, fit+" --require-pinned=migrate", 1, "has no limit")
}
