package zonepacking_test

import (
	"fmt"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/pkg/apis/nodefacts/v1alpha1"
	"headroom.internal/headroom/pkg/plugins/internal/plugintest"
	"headroom.internal/headroom/test/embedded"
	"headroom.internal/headroom/test/objects"
)

const gpu = "example.com/gpu"

// A machine has two zones of 8 CPUs and 4 GPUs, unless it says otherwise, and pods that take them in turn.
type machine struct {
	// policy is single-numa-node if empty, and "unreported" for a node without facts. An unknown one leaves the model in doubt.
	policy string
	// zones is 2 if zero. The totals stay the same.
	zones  int
	noGPUs bool
	pods   []string
	taint  v1.TaintEffect
}

func gpus(n int) string { return fmt.Sprintf("cpu=%d %s=%d", n, gpu, n) }

func with(pods ...string) machine { return machine{pods: pods} }

// rig names the machines a, b, c and so on.
func rig(t *testing.T, pluginConfig string, machines ...machine) *plugintest.Rig {
	t.Helper()
	var all []runtime.Object
	for i, m := range machines {
		name := string(rune('a' + i))
		node, facts := plugintest.Node(name, "cpu=16 "+gpu+"=8"), objects.ZonedFacts(name, 8, 8)
		facts.Spec.Devices = objects.EvenDevices(gpu, 2, 4)
		if m.zones == 4 {
			facts = objects.ZonedFacts(name, 4, 4, 4, 4)
			facts.Spec.Devices = objects.EvenDevices(gpu, 4, 2)
		}
		if m.noGPUs {
			facts.Spec.Devices = nil
		}
		if m.policy != "" {
			facts.Spec.Kubelet.TopologyManagerPolicy = m.policy
		}
		if m.taint != "" {
			node.Spec.Taints = []v1.Taint{{Key: "retiring", Effect: m.taint}}
		}
		if all = append(all, node); m.policy != "unreported" {
			all = append(all, facts)
		}
		for j, limits := range m.pods {
			pod := plugintest.Pod(fmt.Sprint(name, j), limits, plugintest.RunningOn(name))
			pod.Labels = map[string]string{objects.AppLabel: "resident"}
			all = append(all, pod)
			if _, err := embedded.Admit(facts, pod); err != nil {
				t.Fatal(err)
			}
		}
	}
	return plugintest.New(t, pluginConfig, all...)
}

// In each case the second node is the right one.
func TestTheBestZoneWins(t *testing.T) {
	const spread = "{name: ZonePacking, args: {strategy: spread}}"
	bestEffort := func(pods ...string) machine { return machine{policy: "best-effort", pods: pods} }
	for name, tc := range map[string]struct {
		pod, config string
		a, b        machine
	}{
		"a zone in use before a whole one":     {pod: gpus(1), a: with(), b: with(gpus(1))},
		"the tightest zone":                    {pod: gpus(1), a: with(gpus(4), gpus(1)), b: with(gpus(3))},
		"the zone that the kubelet picks":      {pod: gpus(1), a: with(gpus(2), gpus(3)), b: with(gpus(3))},
		"the zone with more pods":              {pod: gpus(1), a: with(gpus(2)), b: with(gpus(1), gpus(1))},
		"a whole zone before a whole node":     {pod: gpus(4), a: with(), b: with(gpus(1))},
		"the earlier of two equal zones":       {pod: gpus(1), a: with(gpus(4), gpus(1)), b: with(gpus(1))},
		"aligned before split":                 {pod: gpus(2), a: bestEffort(gpus(3), gpus(3)), b: bestEffort()},
		"fewer zones":                          {pod: "cpu=8 " + gpu + "=4", a: machine{policy: "restricted", zones: 4}, b: with()},
		"CPUs away from free GPUs":             {pod: "cpu=7", a: with(gpus(1)), b: machine{noGPUs: true}},
		"GPUs where the others keep some CPUs": {pod: "cpu=6 " + gpu + "=1", a: with("cpu=2 " + gpu + "=1"), b: with()},
		"a used node under policy none":        {pod: gpus(1), a: machine{policy: "none"}, b: machine{policy: "none", pods: []string{gpus(1)}}},
		"no packing of CPUs under policy none": {pod: "cpu=1", a: machine{policy: "none", pods: []string{"cpu=6"}}, b: machine{policy: "none"}},
		"no packing of other pods":             {pod: "cpu=500m", a: with(gpus(4)), b: with()},
		"an idle node that reports nothing":    {pod: gpus(1), a: with(gpus(3)), b: machine{policy: "unreported"}},
		"not a busy one that reports nothing":  {pod: gpus(1), a: machine{policy: "unreported", pods: []string{gpus(2)}}, b: with(gpus(1))},
		"not an idle one that may reject":      {pod: gpus(1), a: machine{policy: "from-the-future"}, b: with(gpus(3))},
		"a taint that discourages":             {pod: gpus(1), a: machine{taint: v1.TaintEffectPreferNoSchedule, pods: []string{gpus(3)}}, b: with()},
		"spreading takes the emptiest zone":    {pod: gpus(1), config: spread, a: with(gpus(2)), b: with(gpus(4))},
		"spreading still aligns":               {pod: gpus(2), config: spread, a: bestEffort(gpus(3), gpus(3)), b: bestEffort("cpu=6 "+gpu+"=4", "cpu=4 "+gpu+"=2")},
		"no packing in warn mode":              {pod: gpus(1), config: "{name: NodeAdmission, args: {mode: warn}}", a: with(gpus(3)), b: with()},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := rig(t, tc.config, tc.a, tc.b)
			for range 8 { // The scheduler draws lots in a tie.
				r.Expect(plugintest.Pod("new", tc.pod), "^on b$")
			}
		})
	}
}

func TestPackingYieldsToWhatAUserPrefers(t *testing.T) {
	residents := &metav1.LabelSelector{MatchLabels: map[string]string{objects.AppLabel: "resident"}}
	for name, prefer := range map[string]plugintest.Edit{
		"node affinity": func(pod *v1.Pod) {
			pod.Spec.Affinity = &v1.Affinity{NodeAffinity: &v1.NodeAffinity{PreferredDuringSchedulingIgnoredDuringExecution: []v1.PreferredSchedulingTerm{{
				Weight: 1, Preference: v1.NodeSelectorTerm{MatchExpressions: []v1.NodeSelectorRequirement{
					{Key: v1.LabelHostname, Operator: v1.NodeSelectorOpNotIn, Values: []string{"a"}},
				}},
			}}}}
		},
		"pod anti-affinity": func(pod *v1.Pod) {
			pod.Spec.Affinity = &v1.Affinity{PodAntiAffinity: &v1.PodAntiAffinity{PreferredDuringSchedulingIgnoredDuringExecution: []v1.WeightedPodAffinityTerm{{
				Weight: 1, PodAffinityTerm: v1.PodAffinityTerm{LabelSelector: residents, TopologyKey: v1.LabelHostname},
			}}}}
		},
		"spread": func(pod *v1.Pod) {
			pod.Spec.TopologySpreadConstraints = []v1.TopologySpreadConstraint{
				{MaxSkew: 1, TopologyKey: v1.LabelHostname, WhenUnsatisfiable: v1.ScheduleAnyway, LabelSelector: residents},
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := rig(t, "", with(gpus(1), gpus(1), gpus(1)), with(gpus(2)), with(gpus(1)))
			r.Expect(plugintest.Pod("plain", gpus(1)), "^on a$")
			// Of the two nodes that the user likes equally, the tighter one.
			r.Expect(plugintest.Pod("choosy", gpus(1), prefer), "^on b$")
		})
	}
}

func TestAPodThatAsksForAlignmentGetsItOrWaits(t *testing.T) {
	fragmented := machine{policy: "best-effort", pods: []string{gpus(3), gpus(3)}}
	for name, tc := range map[string]struct {
		on                machine
		policy, pod, want string
	}{
		"split without the annotation": {fragmented, "", gpus(2), "^on a$"},
		"room in one zone":             {fragmented, "restricted", gpus(1), "^on a$"},
		"no room in one zone":          {fragmented, "restricted", gpus(2), "must be aligned, but needs 2 example.com/gpu in one NUMA zone; the most free is 1"},
		"two zones are the fewest":     {machine{policy: "best-effort"}, "restricted", "cpu=12 " + gpu + "=6", "^on a$"},
		"two zones are too many":       {machine{policy: "restricted"}, "single-numa-node", "cpu=12 " + gpu + "=6", "in one NUMA zone; the most free is 4"},
		"a node that aligns nothing":   {machine{policy: "none"}, "restricted", gpus(1), "a has the topology policy none"},
		"a node that reports nothing":  {machine{policy: "unreported"}, "restricted", gpus(1), "a does not report its NUMA zones"},
		"a policy that does not exist": {with(), "true", gpus(1), `unknown value "true".*single-numa-node or restricted`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := rig(t, "", tc.on)
			// This pod leaves an answer in the cache, which the annotated one must not get.
			r.Expect(plugintest.Pod("plain", tc.pod), "^on a$")
			pod := plugintest.Pod("new", tc.pod)
			pod.Annotations = map[string]string{names.PolicyAnnotation: tc.policy}
			r.Expect(pod, tc.want)
		})
	}
}

func TestAPodGoesWhereItCanMapItsPages(t *testing.T) {
	const gi = 1 << 30
	// Each zone has 4 pages, of which the host of node a has taken some.
	for name, tc := range map[string]struct {
		memoryPolicy string
		takenInZones [2]int64
		container    v1.Container
		want         string
	}{
		"too few on the node":             {"None", [2]int64{3, 3}, objects.Guaranteed("hugepages-1Gi=4Gi"), "b"},
		"too few for a Burstable pod":     {"None", [2]int64{3, 3}, objects.Burstable("cpu=1 hugepages-1Gi=4Gi"), "b"},
		"enough on the node":              {"None", [2]int64{3, 1}, objects.Guaranteed("hugepages-1Gi=4Gi"), "a"},
		"too few in the kubelet's choice": {"Static", [2]int64{2, 0}, objects.Guaranteed("hugepages-1Gi=3Gi"), "b"},
		"enough in the kubelet's choice":  {"Static", [2]int64{1, 4}, objects.Guaranteed("hugepages-1Gi=3Gi"), "a"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var all []runtime.Object
			for node, taken := range map[string][2]int64{"a": tc.takenInZones, "b": {}} {
				facts := objects.ZonedFacts(node, 8, 8)
				facts.Spec.Kubelet.MemoryManagerPolicy = tc.memoryPolicy
				for z := range facts.Spec.Zones {
					facts.Spec.Zones[z].Memory = []v1alpha1.ZoneMemory{
						{Resource: "hugepages-1Gi", Total: 4 * gi, Allocatable: 4 * gi, TakenByHost: taken[z] * gi},
						{Resource: "memory", Total: 4 * gi, Allocatable: 4 * gi},
					}
				}
				all = append(all, facts, plugintest.Node(node, "cpu=16 hugepages-1Gi=8Gi"))
			}
			pod := plugintest.Pod("new", "")
			pod.Spec.Containers, pod.Spec.Affinity, pod.Status.QOSClass = objects.Spec(tc.container).Containers, objects.Prefer("a"), ""
			plugintest.New(t, "", all...).Expect(pod, "^on "+tc.want+"$")
		})
	}
}

func TestAPodGoesWhereItsSysctlIsKnownToBeAllowed(t *testing.T) {
	allowing := objects.ZonedFacts("b", 8, 8)
	allowing.Spec.Kubelet.AllowedUnsafeSysctls = []string{"net.core.*"}
	r := plugintest.New(t, "", plugintest.Node("a", "cpu=16"), plugintest.Node("b", "cpu=16"), allowing)
	for sysctl, want := range map[string]string{"net.core.somaxconn": "b", "net.ipv4.tcp_syncookies": "a", "kernel.msgmax": "a"} {
		r.Expect(plugintest.Pod(sysctl, "cpu=500m", func(pod *v1.Pod) {
			pod.Spec.Affinity, pod.Spec.SecurityContext = objects.Prefer("a"), &v1.PodSecurityContext{Sysctls: []v1.Sysctl{{Name: sysctl}}}
		}), "^on "+want+"$")
	}
}
