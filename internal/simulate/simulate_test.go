package simulate

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/model/admission"
	configv1 "headroom.internal/headroom/pkg/apis/config/v1"
	"headroom.internal/headroom/pkg/apis/nodefacts/v1alpha1"
	"headroom.internal/headroom/test/apistub"
	"headroom.internal/headroom/test/objects"
)

const nic = "example.com/nic"

func plainNode(name, room string, pods ...*v1.Pod) Node {
	for _, pod := range pods {
		apistub.Running(pod, name)
	}
	return Node{Object: apistub.Node(name, room), Pods: pods}
}

// zonedNode has two zones, each with 7 CPUs to give and one NIC, under single-numa-node.
func zonedNode(t testing.TB, name string) Node {
	spec := &v1alpha1.NodeFactsSpec{
		Kubelet: v1alpha1.KubeletSettings{Version: "v1.37.2", TopologyManagerPolicy: "single-numa-node", TopologyManagerScope: "container",
			CPUManagerPolicy: "static", MemoryManagerPolicy: "None", ReservedCPUs: "0,8"},
		Devices: []v1alpha1.DevicePool{{Resource: nic}},
	}
	for z := range int32(2) {
		zone := v1alpha1.Zone{ID: z}
		for cpu := range int32(8) {
			zone.Cores = append(zone.Cores, v1alpha1.Core{CPUs: fmt.Sprint(8*z + cpu), Socket: z})
		}
		spec.Zones = append(spec.Zones, zone)
		spec.Devices[0].Groups = append(spec.Devices[0].Groups, v1alpha1.DeviceGroup{Zones: []int32{z}, Healthy: 1})
	}
	facts, err := admission.NewFacts(spec)
	if err != nil {
		t.Fatal(err)
	}
	node := plainNode(name, "cpu=14 "+nic+"=2")
	node.Knowledge.Facts = facts
	return node
}

func asking(name, limits string) *v1.Pod {
	pod := apistub.Pod(name, objects.Guaranteed(limits))
	pod.Spec.SchedulerName = names.Scheduler
	return pod
}

func start(t testing.TB, c Cluster) *Simulator {
	t.Helper()
	s, err := New(t.Context(), c)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// fill places copies of a pod until one finds no node or 20 have, and counts them by node.
func fill(t *testing.T, s *Simulator, like *v1.Pod) map[string]int {
	t.Helper()
	placed := map[string]int{}
	for i := range 20 {
		pod := like.DeepCopy()
		pod.Name = fmt.Sprint(like.Name, "-", i)
		s.Create(pod)
		node := s.Place(t.Context(), pod)
		if node == "" {
			break
		}
		placed[node]++
	}
	if err := s.Err(); err != nil {
		t.Fatal(err)
	}
	return placed
}

func TestReplicasFillZonesAndNotJustTotals(t *testing.T) {
	s := start(t, Cluster{Nodes: []Node{zonedNode(t, "zoned"), plainNode("plain", "cpu=14")}})
	if got, want := fill(t, s, asking("web", "cpu=4")), map[string]int{"zoned": 2, "plain": 3}; !maps.Equal(got, want) {
		t.Errorf("placed %v, want %v", got, want)
	}
	obstacles := s.Survey(t.Context(), asking("next", "cpu=4"))
	filters := map[string]string{}
	for _, g := range obstacles.Groups {
		filters[g.Nodes[0]] = g.Filter
	}
	if want := map[string]string{"zoned": KubeletFilter, "plain": "NodeResourcesFit"}; !maps.Equal(filters, want) || !obstacles.UnseenByAutoscaler ||
		!strings.Contains(obstacles.Explanation, "in one NUMA zone") {
		t.Errorf("the next one meets %+v", obstacles)
	}
	if got := s.Place(t.Context(), asking("smaller", "cpu=3")); got != "zoned" {
		t.Errorf("a pod of another shape goes to %q", got)
	}
}

func TestARemovedPodFreesItsRoom(t *testing.T) {
	node := zonedNode(t, "a")
	node.Pods = []*v1.Pod{apistub.Running(asking("one", "cpu=4"), "a"), apistub.Running(asking("two", "cpu=4"), "a")}
	s, pod := start(t, Cluster{Nodes: []Node{node}}), asking("new", "cpu=4")
	before := s.Place(t.Context(), pod)
	s.Remove(t.Context(), node.Pods[0])
	if after := s.Place(t.Context(), pod); before != "" || after != "a" {
		t.Errorf("the pod goes to %q before the removal, and to %q after", before, after)
	}
}

func TestEachPodMeetsItsOwnProfile(t *testing.T) {
	byFit, byAdmission := admission.DefaultProfile("by-fit"), admission.DefaultProfile("by-admission")
	byFit.IgnoredByFit.Groups, byAdmission.IgnoredByAdmission.Resources = []string{"example.com"}, []string{nic}
	s := start(t, Cluster{Nodes: []Node{zonedNode(t, "a")}, Profiles: []admission.Profile{byFit, byAdmission}})
	for _, tc := range []struct {
		scheduler, nodeName string
		nics                int
		want                admission.Outcome
	}{
		{names.Scheduler, "", 2, admission.Refuse},
		{"by-admission", "", 2, admission.Admit},
		{"by-admission", "", 3, admission.Refuse},
		{"by-fit", "", 3, admission.Admit},
		{"by-fit", "a", 3, admission.Refuse},
	} {
		pod := asking("p", fmt.Sprint(nic, "=", tc.nics))
		pod.Spec.SchedulerName, pod.Spec.NodeName = tc.scheduler, tc.nodeName
		if got := s.Decide(t.Context(), pod, "a").Outcome; got != tc.want {
			t.Errorf("%+v: got %v", tc, got)
		}
	}
}

func TestANomineeKeepsItsRoomAndItsZone(t *testing.T) {
	for _, scheduler := range []string{names.Scheduler, v1.DefaultSchedulerName} {
		for priority, want := range map[int32]int{-1: 2, 0: 1, 1: 1} {
			nominee := asking("nominee", "cpu=4")
			nominee.Spec.SchedulerName, nominee.Spec.Priority, nominee.Status.NominatedNodeName = scheduler, &priority, "a"
			s := start(t, Cluster{Nodes: []Node{zonedNode(t, "a")}, Nominees: []*v1.Pod{nominee}})
			if got := fill(t, s, asking("web", "cpu=4"))["a"]; got != want {
				t.Errorf("beside a nominee of %s with priority %d, %d fit, want %d", scheduler, priority, got, want)
			}
		}
	}
}

func TestANomineeThatIsPlacedCountsOnce(t *testing.T) {
	nominee := asking("nominee", "cpu=4")
	nominee.Status.NominatedNodeName = "a"
	s := start(t, Cluster{Nodes: []Node{plainNode("a", "cpu=8")}, Nominees: []*v1.Pod{nominee}})
	if node, more := s.Place(t.Context(), nominee), fill(t, s, asking("web", "cpu=4"))["a"]; node != "a" || more != 1 {
		t.Errorf("the nominee goes to %q, and %d more fit", node, more)
	}
}

func TestOthersAntiAffinityHoldsOnlyAPodThatWasNeverPinned(t *testing.T) {
	loner := asking("loner", "cpu=1")
	loner.Spec.Affinity = &v1.Affinity{PodAntiAffinity: &v1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []v1.PodAffinityTerm{
		{TopologyKey: v1.LabelHostname, LabelSelector: &metav1.LabelSelector{}},
	}}}
	s := start(t, Cluster{Nodes: []Node{plainNode("a", "cpu=8", loner)}})
	plain, pinned, handedOver := asking("plain", "cpu=1"), asking("pinned", "cpu=1"), asking("handed-over", "cpu=1")
	pinned.Spec.NodeName = "a"
	objects.HandOver(handedOver, "a")
	for pod, want := range map[*v1.Pod]admission.Outcome{plain: admission.Refuse, pinned: admission.Admit, handedOver: admission.Admit} {
		if got := s.Decide(t.Context(), pod, "a").Outcome; got != want {
			t.Errorf("%s: got %v, want %v", pod.Name, got, want)
		}
	}
}

func TestAnExemptNodeStillRunsOutOfRoom(t *testing.T) {
	for _, nodeName := range []string{"", "a"} {
		node, pod := zonedNode(t, "a"), asking("web", "cpu=4")
		node.Object.Labels[names.ExemptNodeLabel], pod.Spec.NodeName = "true", nodeName
		if got := fill(t, start(t, Cluster{Nodes: []Node{node}}), pod)["a"]; got != 3 {
			t.Errorf("with nodeName %q, %d fit, want 3", nodeName, got)
		}
	}
}

func TestDevicesOfDRAAreCountedLessThoseThatAreTainted(t *testing.T) {
	const driver = "gpu.example.com"
	class := &resourcev1.DeviceClass{ObjectMeta: metav1.ObjectMeta{Name: "gpu"}, Spec: resourcev1.DeviceClassSpec{ExtendedResourceName: new("example.com/gpu")}}
	slice := &resourcev1.ResourceSlice{ObjectMeta: metav1.ObjectMeta{Name: "a"}, Spec: resourcev1.ResourceSliceSpec{
		Driver: driver, NodeName: new("a"), Pool: resourcev1.ResourcePool{Name: "a", ResourceSliceCount: 1},
		Devices: []resourcev1.Device{{Name: "gpu-0"}, {Name: "gpu-1"}, {Name: "gpu-2"}},
	}}
	rule := &resourcev1.DeviceTaintRule{ObjectMeta: metav1.ObjectMeta{Name: "broken"}, Spec: resourcev1.DeviceTaintRuleSpec{
		DeviceSelector: &resourcev1.DeviceTaintSelector{Driver: new(driver), Device: new("gpu-1")},
		Taint:          resourcev1.DeviceTaint{Key: "example.com/broken", Effect: resourcev1.DeviceTaintEffectNoSchedule},
	}}
	for want, all := range map[int][]runtime.Object{3: {class, slice}, 2: {class, slice, rule}} {
		s := start(t, Cluster{Nodes: []Node{plainNode("a", "cpu=20")}, Objects: all})
		if got := fill(t, s, asking("train", "example.com/gpu=1"))["a"]; got != want {
			t.Errorf("%d fit, want %d", got, want)
		}
	}
}

func TestAFilterThatCannotSeeItsObjectsIsLeftOut(t *testing.T) {
	pod := asking("db", "cpu=1")
	pod.Spec.Volumes = []v1.Volume{{Name: "data", VolumeSource: v1.VolumeSource{PersistentVolumeClaim: &v1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}}}
	for unread, want := range map[bool][]string{false: nil, true: {"a"}} {
		s := start(t, Cluster{Nodes: []Node{plainNode("a", "cpu=8")}, Unread: Unread{Volumes: unread}})
		if got := s.Survey(t.Context(), pod).Open; !slices.Equal(got, want) {
			t.Errorf("with volumes unread %t, the open nodes are %v", unread, got)
		}
	}
}

func TestACancelledSimulationFails(t *testing.T) {
	s := start(t, Cluster{Nodes: []Node{plainNode("a", "cpu=8")}})
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if node := s.Place(ctx, asking("web", "cpu=1")); node != "" || !errors.Is(s.Err(), context.Canceled) {
		t.Errorf("the pod goes to %q, and the error is %v", node, s.Err())
	}
}

func TestPodsArePackedAsTheirProfileSays(t *testing.T) {
	for strategy, wantTogether := range map[configv1.Strategy]bool{configv1.Pack: true, configv1.Spread: false, "": false} {
		profile := admission.DefaultProfile(names.Scheduler)
		profile.ZonePacking = strategy
		s := start(t, Cluster{Nodes: []Node{zonedNode(t, "a"), zonedNode(t, "b")}, Profiles: []admission.Profile{profile}})
		var nodes []string
		for _, name := range []string{"first", "second"} {
			pod := asking(name, "cpu=2")
			s.Create(pod)
			nodes = append(nodes, s.Place(t.Context(), pod))
		}
		if (nodes[0] == nodes[1]) != wantTogether {
			t.Errorf("with the strategy %q two pods go to %v", strategy, nodes)
		}
	}
}
