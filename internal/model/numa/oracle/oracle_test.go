package oracle

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/klog/v2"
	pluginapi "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"

	"headroom.internal/headroom/internal/model/numa"
	"headroom.internal/headroom/internal/model/refusal"
	"headroom.internal/headroom/pkg/apis/nodefacts/v1alpha1"
)

var (
	seed      = flag.Uint64("seed", 1, "seed of the random machines and pods")
	decisions = flag.Int("decisions", 10000, "number of pods to judge")
	bursts    = flag.Int("bursts", 150, "number of bursts to play in every order")
	only      = flag.Int("only", -1, "play only the machine or burst with this number")
)

func TestMain(m *testing.M) {
	klog.SetLogger(quiet)
	debug.SetGCPercent(400) // the managers make little but garbage
	setGate("CPUManagerPolicyAlphaOptions", true)
	os.Exit(m.Run())
}

// The managers read the gates of the process, so no test here runs in parallel.
func setGate(name string, on bool) {
	check(utilfeature.DefaultMutableFeatureGate.SetFromMap(map[string]bool{name: on}))
}

// roll invents the i-th machine, and sets the gates for its kubelet.
func roll(i int, zones func(dice) int) (dice, *node) {
	d := newDice(*seed, uint64(i))
	n := d.node(zones(d), d.chance(8))
	setGate("PodLevelResourceManagers", n.settings.PodLevelResourceManagers)
	return d, n
}

type tally map[string]int

func (c tally) report(t *testing.T) {
	for _, name := range slices.Sorted(maps.Keys(c)) {
		t.Logf("%8d %s", c[name], name)
	}
}

func TestDecisions(t *testing.T) {
	count := tally{}
	for i := max(*only, 0); count["decisions"] < *decisions && (*only < 0 || i == *only); i++ {
		d, n := roll(i, dice.zoneCount)
		if err := play(d, newKubelet(n, d.Rand), count); err != nil {
			t.Fatalf("disagreement on machine %d (-seed=%d -only=%[1]d): %[3]v", i, *seed, err)
		}
	}
	count.report(t)
	share := 100 * float64(count["verdict Unknown"]) / float64(count["decisions"])
	t.Logf("agreed on %d decisions, of which %.2f%% were unknown", count["decisions"], share)
	if share >= 1 && *only < 0 {
		t.Error("1% or more of the verdicts are unknown")
	}
}

// play sends arrivals, container starts, departures and changes of health to one kubelet.
func play(d dice, k *kubelet, count tally) error {
	steps := 40
	if len(k.zones) > 4 {
		steps = 15
	}
	facts := k.facts()
	for id := range steps {
		// Half of the time the model is left to work the departures out for itself.
		stale := d.chance(50)
		if len(k.active) > 0 && d.chance(30) {
			pod := oneOf(d, k.active...)
			k.start(pod, d.IntN(len(pod.Spec.InitContainers)+1))
			stale = false
		}
		if len(k.pools) > 0 && d.chance(4) {
			p := oneOf(d, k.pools...)
			device := oneOf(d, p.devices...)
			device.Health = oneOf(d, pluginapi.Healthy, pluginapi.Unhealthy)
			p.unseen[device.ID] = p.unseen[device.ID] && device.Health != pluginapi.Healthy
			k.announce(p)
			stale = false
		}
		for len(k.active) > 0 && d.chance(min(10*len(k.active), 40)) {
			k.remove(oneOf(d, k.active...))
		}
		if !stale || facts == nil {
			facts = k.facts()
		}
		pod := d.pod(k.node, id)
		usable, err := compare(k, facts, pod, count)
		if err != nil {
			return fmt.Errorf("%w\nfacts: %s\npods: %s\npod: %s", err, asJSON(facts), uids(k.active), asJSON(pod))
		}
		if !usable {
			count["machines given up because the kubelet's own books broke, or it would hang"]++
			return nil
		}
		facts = k.facts()
	}
	return nil
}

// compare puts one pod to the model and to the kubelet, and tells whether the kubelet is fit for more.
func compare(k *kubelet, facts *v1alpha1.NodeFactsSpec, pod *v1.Pod, count tally) (usable bool, err error) {
	model, err := numa.FromFacts(facts)
	if err != nil {
		return false, err
	}
	view, p := model.With(k.active), numa.NewPod(pod)
	verdict := view.Admit(p)
	if verdict.Doubt == numa.DoubtCPUPick {
		return false, nil
	}
	reason := k.admit(pod)
	if k.corrupt() {
		return false, nil
	}
	count["decisions"]++
	count[fmt.Sprintf("on %d zones", len(k.zones))]++
	count["verdict "+verdict.Outcome.String()]++
	switch verdict.Outcome {
	case numa.Unknown:
		count["doubt "+verdict.Doubt]++
	case numa.Refused:
		count["cause "+string(verdict.Refusals[0].Cause)]++
		count["further shortages"] += len(verdict.Refusals) - 1
		for _, r := range verdict.Refusals {
			if err := makesSense(r); err != nil {
				return false, err
			}
		}
	}
	if verdict.Outcome != numa.Unknown && (verdict.Outcome == numa.Admitted) != (reason == "") {
		return false, fmt.Errorf("the model says %+v, and the kubelet %q with CPUs %v", verdict, reason, k.cpus.State().GetCPUAssignments())
	}

	if err := compareOnRequest(facts, k.active, pod, verdict, count); err != nil {
		return false, err
	}

	got := reason
	if reason == "" {
		pod.Status.StartTime = &metav1.Time{}
		if k.allocatedAsOne(pod) && !k.allocateLate(pod) {
			k.remove(pod) // its containers cannot start
			return true, nil
		}
		got = describe(k.holding(pod, k.blocks()))
	}
	if k.pooled || view.Doubt() != "" {
		if verdict.Outcome == numa.Refused && verdict.Refusals[0].Reason != reason {
			return false, fmt.Errorf("the model says %+v, and the kubelet %q", verdict, reason)
		}
		return true, nil
	}
	var allowed []string
	found, reasonAllowed := false, verdict.Outcome != numa.Refused
	for way := range view.Ways(p) {
		want := way.Refusal.Reason
		if want == "" {
			want = describe(way.Holding)
		}
		allowed = append(allowed, want)
		found, reasonAllowed = found || want == got, reasonAllowed || want == verdict.Refusals[0].Reason
		if found && reasonAllowed {
			return true, nil
		}
	}
	return false, fmt.Errorf("the model says %+v; the kubelet gave\n  %s\nand the model allows\n  %s", verdict, got, strings.Join(allowed[:min(len(allowed), 8)], "\n  "))
}

func (k *kubelet) allocatedAsOne(pod *v1.Pod) bool {
	s := k.settings
	return pod.Spec.Resources != nil && s.PodLevelResourceManagers && s.TopologyManagerScope == "pod" && s.TopologyManagerPolicy != "none"
}

// makesSense checks that a refusal's amounts bear out its words.
func makesSense(r refusal.Refusal) error {
	sensible := r.Summary() != "" && r.Resource != ""
	switch r.Cause {
	case refusal.ZoneShortage, refusal.ZoneTied:
		sensible = sensible && r.Free < r.Needed && r.Zones != 0
	case refusal.ZoneMismatch:
		sensible = sensible && (r.Free < r.Needed || r.Zones == 0) && r.Subject != ""
	case refusal.PinnedMemory, refusal.WholeCores, refusal.DeviceShortage, refusal.ExclusiveCPUs:
		sensible = sensible && r.Free < r.Needed
	case refusal.MemoryGroup:
		sensible = sensible && r.Free >= r.Needed && r.Zones != 0
	}
	if !sensible {
		return fmt.Errorf("the refusal makes no sense: %s (%+v)", r.Detail("n1"), r)
	}
	return nil
}

func asJSON(value any) string { return string(must(json.Marshal(value))) }

func uids(pods []*v1.Pod) (list []string) {
	for _, pod := range pods {
		list = append(list, string(pod.UID))
	}
	return list
}
