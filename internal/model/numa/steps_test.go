package numa

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"

	"headroom.internal/headroom/pkg/apis/nodefacts/v1alpha1"
)

// eightKinds gives a node eight kinds of devices, with two of each in every zone.
func eightKinds(f *facts) {
	groups := f.Devices[0].Groups
	f.Devices = nil
	for k := range 8 {
		f.Devices = append(f.Devices, v1alpha1.DevicePool{Resource: v1.ResourceName(fmt.Sprint("example.com/kind", k)), Groups: groups})
	}
}

// withKinds describes a container with two CPUs and some devices of each of several kinds.
func withKinds(kinds, devices int) string {
	limits := []string{"cpu=2"}
	for k := range kinds {
		limits = append(limits, fmt.Sprintf("example.com/kind%d=%d", k, devices))
	}
	return strings.Join(limits, ",")
}

func times(n int, container string) []string { return slices.Repeat([]string{container}, n) }

// unlike makes pods that differ only a little, so that each is a kind of its own.
func unlike(n, cpus int) (pods []*v1.Pod) {
	for i := range n {
		pods = append(pods, guaranteed(fmt.Sprintf("cpu=%d,memory=%dMi", cpus, 100+i)))
	}
	return pods
}

// costlyScenes are pods that are hard to judge on a node of eight zones.
var costlyScenes = []struct {
	name     string
	facts    *facts
	pod      []string
	inFlight []*v1.Pod
	want     string
}{
	{"one-container", newFacts("best-effort", 8, 8, eightKinds), times(1, withKinds(8, 5)), nil, "admitted"},
	{"three-containers", newFacts("best-effort", 8, 8, eightKinds), times(3, withKinds(2, 5)), nil, "unknown: steps"},
	{"too-few-in-all", newFacts("best-effort", 8, 8, eightKinds), times(4, withKinds(2, 5)), nil, "DeviceShortage"},
	{"200-init-containers", newFacts("best-effort", 8, 8, eightKinds), append(times(200, "init:"+withKinds(8, 5)), withKinds(8, 5)), nil, "unknown: complexity"},
	{"25-init-containers", newFacts("best-effort", 8, 8, eightKinds), append(times(25, "init:"+withKinds(8, 5)), withKinds(8, 5)), nil, "unknown: steps"},
	{"64-containers", newFacts("restricted", 8, 16, noMemoryManager), times(64, "cpu=3"), nil, "admitted"},
	{"restricted-picks", newFacts("restricted", 8, 8, eightKinds, noMemoryManager), times(2, strings.Replace(withKinds(8, 5), "cpu=2", "cpu=500m", 1)), nil, "unknown: steps"},
	{"every-kind-short", newFacts("restricted", 8, 8, eightKinds), times(1, withKinds(8, 17)), nil, "ZoneShortage"},
	{"spread-cpus", newFacts("none", 8, 16, cpuOption("distribute-cpus-across-numa")), append(times(60, "init:cpu=131"), "cpu=1"), nil, "unknown: steps"},
	{"orders", newFacts("single-numa-node", 8, 64), times(1, "cpu=1"), unlike(14, 12), "unknown: steps"},
	{"orders-of-picks", newFacts("best-effort", 8, 8, eightKinds), times(1, withKinds(2, 5)), each(withKinds(2, 5), withKinds(2, 3)), "unknown: steps"},
}

func TestCostlyPodsStayWithinTheirSteps(t *testing.T) {
	for _, s := range costlyScenes {
		view := node(t, s.facts).With(s.inFlight)
		a := newAttempt(&view.node.machine)
		got := say(a.admit(view, NewPod(guaranteed(s.pod...))))
		// The container that uses up the steps is finished, so a count can overshoot.
		most := 2 * maxPodSteps
		if s.inFlight != nil {
			most += maxOrderSteps + maxSampleSteps
		}
		if got != s.want || a.steps > most {
			t.Errorf("%s: %s after %d steps, want %s within %d", s.name, got, a.steps, s.want, most)
		}
		a.done()
	}
}

func TestASearchThatRunsOutHoldsAPodOnlyWithOtherProof(t *testing.T) {
	tooComplex := guaranteed(times(maxContainers+1, "cpu=1")...)
	// Each zone has 127 CPUs to give.
	for name, tc := range map[string]struct {
		inFlight  []*v1.Pod
		pod, want string
	}{
		"one zone holds them all":             {unlike(40, 1), "cpu=1", "admitted"},
		"too many orders":                     {unlike(14, 12), "cpu=1", "unknown: steps"},
		"too many kinds":                      {unlike(40, 12), "cpu=1", "unknown: steps"},
		"it would not fit even before them":   {unlike(40, 12), "cpu=128", "ZoneShortage"},
		"some order rejects it":               {unlike(16, 60), "cpu=12", "InFlight"},
		"behind a pod that is too complex":    {[]*v1.Pod{tooComplex}, "cpu=1", "unknown: complexity"},
		"too large, behind a too complex pod": {[]*v1.Pod{tooComplex}, "cpu=128", "ZoneShortage"},
	} {
		t.Run(name, func(t *testing.T) {
			if got := say(node(t, newFacts("single-numa-node", 8, 64)).With(tc.inFlight).Admit(NewPod(guaranteed(tc.pod)))); got != tc.want {
				t.Errorf("got %s, want %s", got, tc.want)
			}
		})
	}
}

func TestTheLimitsOnComplexity(t *testing.T) {
	for name, tc := range map[string]struct{ within, past []string }{
		"containers":       {times(64, "cpu=1"), times(65, "cpu=1")},
		"amounts":          {times(32, withKinds(7, 1)), append(times(32, withKinds(7, 1)), "cpu=1")},
		"kinds of devices": {times(1, withKinds(16, 1)), times(1, withKinds(17, 1))},
	} {
		if NewPod(guaranteed(tc.within...)).TooComplex() || !NewPod(guaranteed(tc.past...)).TooComplex() {
			t.Errorf("the limit on %s is not where the docs say", name)
		}
	}
}

func TestIntersectionsAreThoseOfEveryPair(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 500 {
		all := mask(1<<(1+random.IntN(maxZones)) - 1)
		var left, right, want maskSet
		var rights []mask
		for range random.IntN(8) {
			rights = append(rights, mask(random.Uint32())&all)
			right.add(rights[len(rights)-1])
		}
		for range random.IntN(8) {
			m := mask(random.Uint32()) & all
			left.add(m)
			for _, other := range rights {
				want.add(m & other)
			}
		}
		if got := left.intersections(right, all); got != want {
			t.Fatalf("%x with %x gives %x, want %x", left, right, got, want)
		}
	}
}
