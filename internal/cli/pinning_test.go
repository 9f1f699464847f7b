package cli

import (
	"fmt"
	"slices"
	"testing"

	v1 "k8s.io/api/core/v1"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/pkg/apis/nodefacts/v1alpha1"
	"headroom.internal/headroom/test/apistub"
	"headroom.internal/headroom/test/objects"
)

const onePage = " hugepages-1Gi=1Gi"

type nodeFacts = v1alpha1.NodeFactsSpec

// pinningNode has two zones of 8 CPUs, 32Gi and 4 pages, and pins them all.
func pinningNode(name string, changes ...func(*nodeFacts)) all {
	facts := objects.ZonedFacts(name, 8, 8)
	facts.Spec.Kubelet.MemoryManagerPolicy, facts.Spec.Kubelet.PodLevelResources = "Static", true
	for i := range facts.Spec.Zones {
		facts.Spec.Zones[i].Memory = []v1alpha1.ZoneMemory{
			{Resource: "hugepages-1Gi", Total: 4 << 30, Allocatable: 4 << 30}, {Resource: "memory", Total: 32 << 30, Allocatable: 32 << 30}}
	}
	for _, change := range changes {
		change(&facts.Spec)
	}
	return all{apistub.Node(name, "cpu=16 hugepages-1Gi=8Gi"), facts, objects.AgentLease(name)}
}

func topologyPolicy(policy string) func(*nodeFacts) {
	return func(f *nodeFacts) { f.Kubelet.TopologyManagerPolicy = policy }
}

func hostTakes(pages ...int64) func(*nodeFacts) {
	return func(f *nodeFacts) {
		for zone, count := range pages {
			f.Zones[zone].Memory[0].TakenByHost = count << 30
		}
	}
}

func TestFitSaysWhatKeepsAPodFromBeingPinned(t *testing.T) {
	type template = v1.PodTemplateSpec
	good, bare := pinningNode("a"), all{apistub.Node("b", "cpu=16 hugepages-1Gi=8Gi")}
	noCPUs := func(f *nodeFacts) { f.Kubelet.CPUManagerPolicy = "none" }
	noMemory := func(f *nodeFacts) { f.Kubelet.MemoryManagerPolicy = "None" }
	oneZone := func(f *nodeFacts) { f.Zones = f.Zones[:1] }
	before := func(c v1.Container) func(*template) {
		return func(t *template) { t.Spec.InitContainers = []v1.Container{c} }
	}
	podLevel := func(t *template) { t.Spec.Resources = new(objects.Guaranteed("cpu=4").Resources) }
	for name, tc := range map[string]struct {
		nodes    all
		limits   string
		change   func(*template)
		replicas int32
		code     int
		says     []string
	}{
		"whole CPUs": {good, "cpu=5" + onePage, nil, 2, 0, []string{"Pinned: yes", "5 exclusive CPUs in zone 0, with its memory, hugepages-1Gi", "in zone 1"}},
		"a helper may share": {good, "cpu=2", before(objects.Sidecar("log", objects.Guaranteed("cpu=50m"))), 1, 0,
			[]string{"Pinned: yes", "log (sidecar, Guaranteed): shared CPUs"}},
		"a fraction":   {good, "cpu=2500m", nil, 1, 1, []string{"Pinned: no, which fails", "asks for 2500m of cpu", "app (Guaranteed): shared CPUs"}},
		"only a part":  {good, "cpu=500m", nil, 1, 1, []string{"asks for 500m of cpu"}},
		"a bare init":  {good, "cpu=2", before(objects.Init("setup", objects.Burstable(""))), 1, 1, []string{"Burstable", "init container setup has no limit on cpu and memory"}},
		"a bare proxy": {good, "cpu=2", before(objects.Sidecar("proxy", objects.Burstable("cpu=10m"))), 1, 1, []string{"sidecar proxy has no limit", "app (Guaranteed by itself)", "proxy (sidecar, Burstable)"}},
		"a low request": {good, "cpu=2", func(t *template) { t.Spec.Containers[0].Resources.Requests = objects.Resources("cpu=2 memory=1Mi") }, 1, 1,
			[]string{"requests less memory than its limit"}},
		"pod-level resources":       {good, "cpu=2", podLevel, 1, 1, []string{"has pod-level resources"}},
		"those with their gate":     {pinningNode("a", func(f *nodeFacts) { f.Kubelet.PodLevelResourceManagers = true }), "cpu=2", podLevel, 1, 0, []string{"2 exclusive CPUs in zone 0"}},
		"no CPU manager":            {pinningNode("a", noCPUs), "cpu=2", nil, 1, 1, []string{"a: The kubelet's cpuManagerPolicy is none", "shared CPUs"}},
		"no topology manager":       {pinningNode("a", topologyPolicy("none")), "cpu=2", nil, 1, 1, []string{"topologyManagerPolicy is none"}},
		"no manager for pages":      {pinningNode("a", noMemory), "cpu=2" + onePage, nil, 1, 1, []string{"memoryManagerPolicy is None"}},
		"no pages to manage":        {pinningNode("a", noMemory), "cpu=2", nil, 1, 0, []string{"in zone 0; memory in no set zone"}},
		"one zone aligns by itself": {pinningNode("a", oneZone, noMemory, topologyPolicy("none")), "cpu=2" + onePage, nil, 1, 0, []string{"with its memory, hugepages-1Gi"}},
		"wider than a zone":         {pinningNode("a", noMemory, topologyPolicy("restricted")), "cpu=10", nil, 1, 1, []string{"spans zones", "in zones 0 and 1"}},
		"no facts":                  {bare, "cpu=2", nil, 1, 2, []string{"Pinned: unknown", "app (Guaranteed): unknown", "!exclusive"}},
		"no facts and a fraction":   {bare, "cpu=2500m", nil, 1, 1, []string{"Pinned: no"}},
		"another node may not pin":  {slices.Concat(good, pinningNode("b", noCPUs)), "cpu=2", nil, 1, 1, []string{"Pinned: not everywhere", "b: The kubelet's cpuManagerPolicy"}},
		"another node is unknown":   {slices.Concat(good, bare), "cpu=2", nil, 1, 2, []string{"Pinned: unknown", "b: No facts"}},
		"a selector rules it out": {slices.Concat(good, bare), "cpu=2", func(t *template) { t.Spec.NodeSelector = map[string]string{v1.LabelHostname: "a"} }, 1, 0,
			[]string{"Pinned: yes"}},
		"a third on one node would be split": {slices.Concat(good, pinningNode("b", topologyPolicy("best-effort"))), "cpu=5", nil, 3, 1,
			[]string{"may also choose b: The container app spans zones"}},
		"unless it asks for one zone": {slices.Concat(good, pinningNode("b", topologyPolicy("best-effort"))), "cpu=5",
			func(t *template) { t.Annotations = map[string]string{names.PolicyAnnotation: "single-numa-node"} }, 3, 0, []string{"Pinned: yes"}},
	} {
		t.Run(name, func(t *testing.T) {
			d := objects.Deployment("du", tc.replicas, objects.Spec(objects.Guaranteed(tc.limits)))
			if d.Spec.Template.Spec.SchedulerName = names.Scheduler; tc.change != nil {
				tc.change(&d.Spec.Template)
			}
			server, fit := apistub.New(t, tc.nodes...), "fit -f "+manifestOf(t, d)
			expect(t, server, fit+" --require-pinned", tc.code, tc.says...)
			expect(t, server, fit, 0, "!--require-pinned")
		})
	}
}

func TestPinningIsLeftOutForOrdinaryPods(t *testing.T) {
	pins, bare := pinningNode("a"), all{apistub.Node("a", "cpu=16 hugepages-1Gi=8Gi")}
	for name, tc := range map[string]struct {
		nodes     all
		container v1.Container
		want      string
	}{
		"requests alone":           {pins, objects.Burstable("cpu=2"), "!Pinned"},
		"a small Guaranteed pod":   {pins, objects.Guaranteed("cpu=500m"), "!Pinned"},
		"a cluster with no agent":  {bare, objects.Guaranteed("cpu=2"), "!Pinned"},
		"hugepages and no agent":   {bare, objects.Guaranteed("cpu=2" + onePage), "Pinned: unknown"},
		"a near miss where it can": {pins, objects.Guaranteed("cpu=2500m"), "Pinned: no"},
	} {
		t.Run(name, func(t *testing.T) {
			server := apistub.New(t, append(slices.Clone(tc.nodes), apistub.Running(apistub.Pod("running", tc.container), "a"))...)
			expect(t, server, "fit -f "+manifestOf(t, objects.Deployment("new", 1, objects.Spec(tc.container))), 0, tc.want)
			expect(t, server, "why running", 0, tc.want)
		})
	}
}

func TestRequirePinnedTakesNames(t *testing.T) {
	server := apistub.New(t, pinningNode("a")...)
	fit := "fit -f " + manifestOf(t, objects.Deployment("du", 1, objects.Spec(objects.Guaranteed("cpu=2"))), objects.Deployment("web", 1, sized("cpu=1")))
	expect(t, server, fit+" --require-pinned", 1, "has no limit")
	expect(t, server, fit+" --require-pinned=du", 0, "!has no limit")
	expect(t, server, fit+" --require-pinned=deployment/du,ud", 2, `no workload given matches "ud"`)
}

func TestRunningPodsAreJudgedByWhatTheyHold(t *testing.T) {
	for cpus, want := range map[string]string{
		"8-9": "Pinned: yes. The QoS class is Guaranteed. 1 pod on a: app (Guaranteed): 2 exclusive CPUs in zone 1",
		"7-8": "spans zones",
		"":    "has yet to report",
	} {
		d := objects.Deployment("du", 1, objects.Spec(objects.Guaranteed("cpu=2")))
		live := apistub.Deployed(d, func(pod *v1.Pod) { apistub.Running(pod, "a") })
		server := apistub.New(t, append(live, pinningNode("a", topologyPolicy("best-effort"), func(f *nodeFacts) {
			if f.Kubelet.MemoryManagerPolicy = "None"; cpus != "" {
				f.Pods = []v1alpha1.PodHolding{{UID: live[2].(*v1.Pod).UID, CPUs: cpus}}
			}
		})...)...)
		expect(t, server, "why deployment/du", 0, want)
		expect(t, server, "fit deployment/du", 0, want)
	}
}

// The node that does not pin has room only once its old pod has gone, by when the simulation has gone elsewhere.
func TestAnUpdateMayGoWhereAnOldPodLeaves(t *testing.T) {
	d := objects.Deployment("du", 2, objects.Spec(objects.Guaranteed("cpu=2")))
	d.Spec.Template.Spec.SchedulerName = names.Scheduler
	update := d.DeepCopy()
	update.Spec.Template.Spec.Containers[0].Image = "app:2"
	live := apistub.Deployed(d, func(pod *v1.Pod) { apistub.Running(pod, "b") })
	unpinning := pinningNode("b", func(f *nodeFacts) { f.Kubelet.CPUManagerPolicy, f.Kubelet.MemoryManagerPolicy = "none", "None" })
	unpinning[0] = apistub.Node("b", "cpu=4")
	expect(t, apistub.New(t, slices.Concat(live, pinningNode("a"), unpinning)...), "fit --require-pinned -f "+manifestOf(t, update), 1,
		"2 on a", "may also choose b")
}

func TestFitDoesNotCountTheHostsHugepagesAsFree(t *testing.T) {
	fit := func(container v1.Container) string {
		return "fit -f " + manifestOf(t, objects.Deployment("du", 1, objects.Spec(container)))
	}
	server := apistub.New(t, pinningNode("a", hostTakes(3, 3))...)
	burstable := objects.Guaranteed("cpu=2 hugepages-1Gi=4Gi")
	burstable.Resources.Requests[v1.ResourceCPU] = objects.Resources("cpu=1")[v1.ResourceCPU]
	expect(t, server, fit(burstable), 1, "0 of 1 replica would run", "cannot map its pages")
	expect(t, server, fit(objects.Guaranteed("hugepages-1Gi=2Gi")), 1, "0 of 1 replica would run", "cannot map its pages")
	expect(t, apistub.New(t, pinningNode("a", hostTakes(0, 3))...), fit(objects.Guaranteed(onePage)), 0, "Pinned: yes", "room for 4 more")
}

func TestZonesNeverHaveMoreFreeThanTheirNode(t *testing.T) {
	for shared, want := range map[string]string{
		"cpu=0":                   "[8 8] [4Gi 3Gi]",
		"cpu=500m":                "[8 7500m] [4Gi 3Gi]",
		"cpu=13":                  "[3 0] [4Gi 3Gi]",
		"cpu=1 hugepages-1Gi=5Gi": "[8 7] [2Gi 0]",
	} {
		server := apistub.New(t, append(pinningNode("a", hostTakes(0, 1)), apistub.Running(apistub.Pod("shared", objects.Burstable(shared)), "a"))...)
		free := map[string][]string{}
		for _, zone := range answerOf[answer.Nodes](t, server.Kubeconfig(), ExitYes, "nodes", "--zones").Nodes[0].Zones {
			for _, r := range zone.Resources {
				free[r.Name] = append(free[r.Name], r.Free.String())
			}
		}
		if got := fmt.Sprint(free["cpu"], free["hugepages-1Gi"]); got != want {
			t.Errorf("beside a pod of %s the zones have %s free, want %s", shared, got, want)
		}
	}
}
