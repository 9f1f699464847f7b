package nodeadmission

import (
	"fmt"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/backend/cache"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/scheduler/hold"
	"headroom.internal/headroom/pkg/apis/nodefacts/v1alpha1"
	"headroom.internal/headroom/test/objects"
)

// Each zone has 16 cores of two threads. One core is reserved and pods hold ten, which leaves 10 CPUs.
const coresPerZone, podsPerZone = 16, 10

func busyNode(name string, zones int) (*framework.NodeInfo, *v1alpha1.NodeFactsSpec) {
	info := framework.NewNodeInfo()
	info.SetNode(&v1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}})
	spec := v1alpha1.NodeFactsSpec{Kubelet: v1alpha1.KubeletSettings{
		TopologyManagerPolicy: "single-numa-node", TopologyManagerScope: "container",
		CPUManagerPolicy: "static", MemoryManagerPolicy: "Static",
	}}
	for z := range int32(zones) {
		zone := v1alpha1.Zone{ID: z, Memory: []v1alpha1.ZoneMemory{{Resource: v1.ResourceMemory, Total: 64 << 30, Allocatable: 60 << 30}}}
		for c := range int32(coresPerZone) {
			first := 2 * (z*coresPerZone + c)
			zone.Cores = append(zone.Cores, v1alpha1.Core{CPUs: fmt.Sprintf("%d,%d", first, first+1), Socket: z})
		}
		if z > 0 {
			spec.Kubelet.ReservedCPUs += ","
		}
		spec.Kubelet.ReservedCPUs += zone.Cores[0].CPUs
		for _, core := range zone.Cores[1 : 1+podsPerZone] {
			pod := guaranteed(name+"-"+core.CPUs, "cpu=2")
			info.AddPod(pod)
			spec.Pods = append(spec.Pods, v1alpha1.PodHolding{UID: pod.UID, CPUs: core.CPUs, Memory: []v1alpha1.MemoryBlock{
				{Container: "app", Resource: v1.ResourceMemory, Zones: []int32{z}, Bytes: 256 << 20},
			}})
		}
		spec.Zones = append(spec.Zones, zone)
	}
	return info, &spec
}

func guaranteed(name, limits string) *v1.Pod {
	pod := objects.Pod(name, objects.Spec(objects.Guaranteed(limits)))
	pod.UID, pod.Spec.NodeName = types.UID(name), "n0"
	return pod
}

// busyCluster returns the plugin with facts on each of the nodes.
func busyCluster(t testing.TB, nodes, zones int) (*plugin, []*framework.NodeInfo) {
	var infos []*framework.NodeInfo
	known := map[string]admission.Knowledge{}
	for i := range nodes {
		info, spec := busyNode(fmt.Sprint("n", i), zones)
		facts, err := admission.NewFacts(spec)
		if err != nil {
			t.Fatal(err)
		}
		infos, known[info.Node().Name] = append(infos, info), admission.Knowledge{Facts: facts}
	}
	knowledge := func(node string) admission.Knowledge { return known[node] }
	return &plugin{Holder: &hold.Holder{Room: hold.NewRoom()}, nodes: newNodeCache(knowledge)}, infos
}

func (p *plugin) cycleOf(limits string) fwk.CycleState { return p.cycleFor(guaranteed("new", limits)) }

// cycleFor is the state that PreFilter leaves for a pod.
func (p *plugin) cycleFor(pod *v1.Pod) fwk.CycleState {
	cycle := framework.NewCycleState()
	cycle.Write(stateKey, p.begin(admission.NewPod(pod), admission.Policy{StockFiltersPassed: true}))
	return cycle
}

func TestFilterFollowsANodeAndRepeatsAnswersWithoutAllocating(t *testing.T) {
	p, nodes := busyCluster(t, 1, 2)
	node, fits, wide := nodes[0], p.cycleOf("cpu=10"), p.cycleOf("cpu=11")
	admits := func(cycle fwk.CycleState) bool { return p.Filter(t.Context(), cycle, nil, node).IsSuccess() }
	if !admits(fits) || admits(wide) {
		t.Fatal("a zone should have room for 10 CPUs, and not for 11")
	}
	if allocations := testing.AllocsPerRun(100, func() { admits(fits); admits(wide) }); allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
	for _, name := range []string{"first", "second"} {
		node.AddPod(guaranteed(name, "cpu=10"))
	}
	if admits(fits) {
		t.Error("the pod still fits after two like it have come")
	}
}

func TestFilterRepeatsAnAnswerOnlyWhileItHolds(t *testing.T) {
	p, nodes := busyCluster(t, 1, 2)
	node, known := nodes[0], p.nodes.knowledge
	admits := func(pod *v1.Pod) bool { return p.Filter(t.Context(), p.cycleFor(pod), nil, node).IsSuccess() }

	for i := range 2 * mostShapes {
		if cpus := 10 + i%3/2; admits(guaranteed("new", fmt.Sprintf("cpu=%d memory=%dMi", cpus, 256+i))) != (cpus == 10) {
			t.Fatalf("shape %d got the answer of another", i)
		}
	}

	plain := guaranteed("plain", "cpu=2")
	particular := plain.DeepCopy()
	particular.Spec.SecurityContext = &v1.PodSecurityContext{Sysctls: []v1.Sysctl{{Name: "net.core.somaxconn"}}}
	if !admits(plain) || admits(particular) {
		t.Error("only the pod with the unsafe sysctl should be refused")
	}

	wide := guaranteed("wide", "cpu=11")
	p.nodes.knowledge = func(string) admission.Knowledge { return admission.Knowledge{} }
	if p.knowledgeChanged("n0"); !admits(wide) {
		t.Error("refused on facts that have lapsed")
	}
	p.nodes.knowledge = known
	if p.knowledgeChanged("n0"); admits(wide) {
		t.Error("admitted although the facts are back")
	}

	pressed := node.Node().DeepCopy()
	pressed.Status.Conditions = []v1.NodeCondition{{Type: v1.NodeDiskPressure, Status: v1.ConditionTrue}}
	node.SetNode(pressed)
	critical := plain.DeepCopy()
	critical.Spec.Priority = new(int32(2_000_000_000))
	if !admits(critical) || admits(plain) {
		t.Error("only the critical pod should pass a node under pressure")
	}
}

func TestFilterCountsTheMembersOfAGroupThatIsBeingTriedOut(t *testing.T) {
	p, nodes := busyCluster(t, 1, 2)
	var residents []*v1.Pod
	for _, resident := range nodes[0].GetPods() {
		residents = append(residents, resident.GetPod())
	}
	snapshot := cache.NewSnapshot(residents, []*v1.Node{nodes[0].Node()})
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	node, err := snapshot.Get("n0")
	must(err)
	member := func(name, limits string) *v1.Pod {
		pod := guaranteed(name, limits)
		pod.Spec.NodeName, pod.Spec.SchedulingGroup = "n0", &v1.PodSchedulingGroup{PodGroupName: new("gang")}
		return pod
	}
	admitsBeside := func(pod *v1.Pod, members ...*v1.Pod) bool {
		for _, member := range members {
			must(snapshot.AssumePod(&framework.PodInfo{Pod: member}))
			defer func() { must(snapshot.ForgetPod(klog.Background(), member)) }()
		}
		return p.Filter(t.Context(), p.cycleFor(pod), nil, node).IsSuccess()
	}

	last, large, small := member("last", "cpu=10"), member("large", "cpu=10"), member("small", "cpu=500m")
	if !admitsBeside(last) || !admitsBeside(last, small, large) {
		t.Error("refused although a zone is free")
	}
	if admitsBeside(last, member("twin", "cpu=10"), large) {
		t.Error("admitted although other members fill both zones")
	}
	if !admitsBeside(guaranteed("outsider", "cpu=10")) {
		t.Error("refused for members that were never placed")
	}
}

// BenchmarkFilter goes round all the nodes, as a scheduler does, with a pod of the next shape in each round.
func BenchmarkFilter(b *testing.B) {
	for _, size := range []struct{ nodes, zones int }{{500, 2}, {5000, 2}, {500, 8}} {
		p, nodes := busyCluster(b, size.nodes, size.zones)
		for _, s := range []struct {
			name         string
			cpus, shapes int
			admitted     bool
		}{{"replicas", 4, 1, true}, {"all-different", 4, 1000, true}, {"refused", 12, 1, false}} {
			b.Run(fmt.Sprintf("%d-nodes/%d-zones/%s", size.nodes, size.zones, s.name), func(b *testing.B) {
				var cycles []fwk.CycleState
				for i := range s.shapes {
					cycles = append(cycles, p.cycleOf(fmt.Sprintf("cpu=%d memory=%dMi", s.cpus, 256+i)))
				}
				ctx := b.Context()
				for _, node := range nodes {
					p.Filter(ctx, cycles[len(cycles)-1], nil, node)
				}
				b.ReportAllocs()
				for i := 0; b.Loop(); i++ {
					if status := p.Filter(ctx, cycles[i/len(nodes)%len(cycles)], nil, nodes[i%len(nodes)]); status.IsSuccess() != s.admitted {
						b.Fatalf("got %v", status)
					}
				}
			})
		}
	}
}
