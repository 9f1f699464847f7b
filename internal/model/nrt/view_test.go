package nrt

import (
	"fmt"
	"reflect"
	"testing"
	"time"

	topologyv1alpha2 "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	v1 "k8s.io/api/core/v1"

	"headroom.internal/headroom/internal/model/numa"
	"headroom.internal/headroom/internal/model/refusal"
	"headroom.internal/headroom/test/objects"
)

func TestPoliciesOnAnEmptyNode(t *testing.T) {
	for name, c := range map[string]struct {
		policy, scope string
		unlisted      []string
		pod           *numa.Pod
		want          string
	}{
		"a pod that no manager looks at":          {single, "container", nil, nil, "Admitted"},
		"all the CPUs of a zone":                  {single, "container", nil, asks("cpu=7"), "Admitted"},
		"a zone's reserved CPU too":               {single, "container", nil, asks("cpu=8"), "ZoneShortage"},
		"restricted goes by the zone's total":     {restricted, "container", nil, asks("cpu=8"), "ZoneShortage"},
		"shared CPUs are not aligned":             {single, "container", nil, asks("cpu=9500m"), "Admitted"},
		"hugepages of two zones":                  {single, "container", nil, asks("hugepages-1Gi=6Gi"), "ZoneShortage"},
		"devices of two zones":                    {single, "container", nil, asks("example.com/nic=3"), "ZoneShortage"},
		"an unlisted device":                      {single, "container", nil, asks("example.com/other=30"), "Admitted"},
		"memory with no memory manager":           {single, "container", []string{"memory", "hugepages-1Gi"}, asks("memory=20Gi"), "Admitted"},
		"a zone for each container":               {single, "container", nil, asks("cpu=6", "cpu=6"), "Admitted"},
		"one zone for the pod":                    {single, "pod", nil, asks("cpu=6", "cpu=6"), "ZoneShortage"},
		"three containers in two zones":           {single, "container", nil, asks("cpu=4", "cpu=4", "cpu=4"), "ZoneShortage"},
		"an init container's CPUs are reused":     {single, "pod", nil, numa.NewPod(withInit(assumed("new", "cpu=7"), "cpu=7")), "Admitted"},
		"everything in two zones":                 {restricted, "container", nil, asks("cpu=10 memory=14Gi"), "Admitted"},
		"CPUs in two zones and memory in one":     {restricted, "container", nil, asks("cpu=10"), "ZoneSpan"},
		"unlisted hugepages may widen the memory": {restricted, "container", []string{"hugepages-1Gi"}, asks("cpu=10 hugepages-1Gi=6Gi"), "Admitted"},
		"a pod's memory may stray":                {single, "pod", nil, asks("cpu=500m memory=8Gi", "cpu=500m memory=8Gi"), "Admitted"},
		"but not from its CPUs":                   {single, "pod", nil, asks("memory=8Gi", "memory=8Gi"), "ZoneShortage"},
		"best effort spans":                       {"best-effort", "container", nil, asks("cpu=14"), "Admitted"},
		"best effort runs out of CPUs":            {"best-effort", "pod", nil, asks("cpu=15"), "ExclusiveCPUs"},
		"no policy runs out of memory":            {"none", "container", nil, asks("memory=25Gi"), "PinnedMemory"},
		"no policy may use devices with no zone":  {"none", "container", nil, asks("example.com/nic=5"), "Admitted"},
	} {
		t.Run(name, func(t *testing.T) {
			expect(t, parse(t, unlist(topology(c.policy, c.scope, "", ""), c.unlisted...)).With(nil), c.pod, c.want)
		})
	}
}

// cpuOnly lists nothing but CPUs, with these available.
func cpuOnly(free ...int) *topologyv1alpha2.NodeResourceTopology {
	var lists []string
	for _, cpus := range free {
		lists = append(lists, fmt.Sprint("cpu=", cpus))
	}
	return unlist(topology(single, "container", lists...), "memory", "hugepages-1Gi", "example.com/nic")
}

func TestRefusalsGiveZoneAndAmounts(t *testing.T) {
	pods := []*v1.Pod{old("a", "cpu=5"), old("b", "cpu=4 example.com/nic=2")}
	object := unlist(topology(single, "container", "cpu=2", "cpu=3 example.com/nic=0"), "memory")
	view := parse(t, object).With(pods)
	base := refusal.Refusal{Reason: refusal.ReasonTopologyAffinity, Source: refusal.Topology, Zones: 1 << 1}

	shortage := base
	shortage.Cause, shortage.Resource, shortage.Needed, shortage.Free, shortage.Evictable = refusal.ZoneShortage, "cpu", 4000, 3000, true
	tooBig := shortage
	tooBig.Needed, tooBig.Evictable = 8000, false
	mismatch := base
	mismatch.Cause, mismatch.Resource, mismatch.Subject, mismatch.Needed, mismatch.Evictable = refusal.ZoneMismatch, "example.com/nic", "cpu", 1, true

	for limits, want := range map[string]refusal.Refusal{"cpu=4": shortage, "cpu=8": tooBig, "cpu=3 example.com/nic=1": mismatch} {
		if got := view.Admit(asks(limits)).Refusals[0]; got != want {
			t.Errorf("%s:\n got %+v\nwant %+v", limits, got, want)
		}
	}
}

func TestTheKubeletsChoiceCountsOnlyWhenNothingIsHidden(t *testing.T) {
	tied := numa.NewPod(withInit(assumed("new", "cpu=4"), "cpu=1"))
	for want, resident := range map[string]*v1.Pod{
		"ZoneTied": old("a", "cpu=6"),
		// Its init container may hold the last CPU of zone 0, and then the new pod goes to zone 1.
		"Admitted": withInit(old("a", "cpu=6"), "cpu=7"),
	} {
		object := sign(topology(single, "container", "cpu=1 memory=12032Mi", ""), "all", resident)
		expect(t, parse(t, object).With([]*v1.Pod{resident}), tied, want)
	}
}

func TestWhichPodsAReportCounts(t *testing.T) {
	a, small := old("a", "cpu=4"), started(objects.Pod("small", objects.Spec()), -time.Minute)
	shared := old("shared", "cpu=500m")
	for name, object := range map[string]*topologyv1alpha2.NodeResourceTopology{
		"a fingerprint of all pods":          sign(cpuOnly(3, 7), "all", a, small, shared),
		"of those that hold something":       sign(cpuOnly(3, 7), "with-exclusive-resources", a),
		"of those that ask for something":    sign(cpuOnly(3, 7), "with-exclusive-resources", a, shared),
		"of all, with one hidden from us":    sign(cpuOnly(3, 7), "all", a, small, shared, old("static")),
		"no fingerprint, but sums that tell": cpuOnly(3, 7),
	} {
		t.Run(name, func(t *testing.T) {
			report := besides(parse(t, object), a, small, shared)
			expect(t, report.With([]*v1.Pod{a, small, shared}), asks("cpu=7"), "Admitted")
			expect(t, report.With([]*v1.Pod{a, small, shared, assumed("b", "cpu=4")}), asks("cpu=4"), "ZoneShortage")
			expect(t, report.With([]*v1.Pod{small, shared}), asks("cpu=7", "cpu=7"), "Admitted")
		})
	}
}

func TestTheFingerprintIsFoundInTheMiddleOfABurst(t *testing.T) {
	for _, method := range []string{"all", "with-exclusive-resources"} {
		for _, burst := range []int{4, 12} {
			var pods []*v1.Pod
			for i := range burst {
				pods = append(pods, started(assumed(fmt.Sprint(i), "cpu=1"), time.Duration(i-burst)*time.Millisecond))
			}
			report := parse(t, sign(cpuOnly(5, 7), method, pods[:2]...))
			residents := report.residents(pods)
			if d := report.drift(report.findRoster(residents), residents); len(d.stayed) != 2 || len(d.arrived) != burst-2 {
				t.Errorf("%s, %d pods: %d counted and %d not", method, burst, len(d.stayed), len(d.arrived))
			}
		}
	}
}

func TestAPodThatTakesAnothersNameIsNotCounted(t *testing.T) {
	report := parse(t, sign(cpuOnly(1, 7), "all", old("db-0", "cpu=6")))
	successor := started(assumed("db-0", "cpu=2"), time.Minute)
	successor.CreationTimestamp = *successor.Status.StartTime
	view := report.With([]*v1.Pod{successor})
	expect(t, view, asks("cpu=7", "cpu=5"), "Admitted")
	expect(t, view, asks("cpu=7", "cpu=6"), "ZoneShortage")
}

func TestAPodInFlightMayHaveComeBeforeAnotherLeft(t *testing.T) {
	a := old("a", "cpu=6")
	report := parse(t, sign(unlist(topology(single, "container", "cpu=1", ""), "memory"), "all", a))
	report = besides(report, a)
	// If b came before a left it is in zone 1. Then the first container takes zone 0, and the second finds none.
	view := report.With([]*v1.Pod{started(assumed("b", "cpu=3"), time.Minute)})
	expect(t, view, asks("cpu=4", "cpu=7"), "InFlight")
}

func TestABurstFillsANodeThatIsNeverReportedAgain(t *testing.T) {
	for _, object := range []*topologyv1alpha2.NodeResourceTopology{sign(cpuOnly(7, 7), "all"), cpuOnly(7, 7)} {
		for cpus, want := range map[int]int{1: 14, 2: 6, 3: 4, 4: 2} {
			report, limits := parse(t, object), fmt.Sprint("cpu=", cpus)
			var pods []*v1.Pod
			for len(pods) < 20 && report.With(pods).Admit(asks(limits)).Outcome == numa.Admitted {
				pods = append(pods, assumed(fmt.Sprint(len(pods)), limits))
			}
			if len(pods) != want {
				t.Errorf("placed %d pods of %d CPUs, want %d", len(pods), cpus, want)
			}
		}
	}
}

func TestAnUnsafeOrderWaitsForTheExporterButNotForever(t *testing.T) {
	// 3+4 twice would fit, but the kubelet puts both small pods in zone 0 if they come first.
	pods := []*v1.Pod{assumed("a", "cpu=3"), assumed("b", "cpu=3"), assumed("c", "cpu=4")}
	report := parse(t, sign(cpuOnly(7, 7), "all"))
	expect(t, report.With(pods), asks("cpu=5"), "ZoneShortage")
	expect(t, report.With(pods), asks("cpu=4"), "InFlight")
	expect(t, report.Excusing(MissesDepartures).With(pods), asks("cpu=4"), "InFlight")

	overdue := report.Excusing(MissesArrivals)
	expect(t, overdue.With(pods), asks("cpu=4"), "Admitted")
	expect(t, overdue.With(pods), asks("cpu=5"), "ZoneShortage")
	expect(t, overdue.Excusing(Current).With(pods), asks("cpu=4"), "InFlight")
}

func TestAskingAReportChangesNothing(t *testing.T) {
	a, b := old("a", "cpu=4"), old("b", "cpu=4")
	object := sign(cpuOnly(3, 3), "all", a, b)
	report := parse(t, object)
	for _, pods := range [][]*v1.Pod{{a, b}, {a}, {a, assumed("c", "cpu=2")}} {
		report.With(pods).Admit(asks("cpu=5"))
		report.Compare(pods)
		report.Excusing(MissesArrivals)
		if !reflect.DeepEqual(report, parse(t, object)) {
			t.Fatalf("the report has become %+v", report)
		}
	}
}

func TestDeparturesAreCreditedAsFarAsIsKnown(t *testing.T) {
	big, middle, low := old("big", "cpu=4"), old("middle", "cpu=5"), old("low", "cpu=3")
	report := besides(parse(t, sign(cpuOnly(0, 2), "all", big, middle, low)), big, middle, low)
	expect(t, report.With([]*v1.Pod{big, middle, low}), asks("cpu=5"), "ZoneShortage")
	// Only 4+3 and 5 make up the sums, so every pod's zone is known.
	expect(t, report.With([]*v1.Pod{big, middle}), asks("cpu=5"), "ZoneShortage")
	expect(t, report.With([]*v1.Pod{big, low}), asks("cpu=7"), "Admitted")

	twin := old("twin", "cpu=4")
	report = parse(t, sign(cpuOnly(0, 3), "all", big, twin, low))
	report = besides(report, big, twin, low)
	expect(t, report.With([]*v1.Pod{big, low}), asks("cpu=4"), "Admitted")
	expect(t, report.With([]*v1.Pod{big, low}), asks("cpu=5"), "InFlight")
	expect(t, report.With([]*v1.Pod{big}), asks("cpu=5"), "Admitted")
}

func TestAStaleReportOfPodsNeverSeenHoldsNothingForLong(t *testing.T) {
	report := parse(t, sign(cpuOnly(0, 0), "all", old("a", "cpu=7"), old("b", "cpu=7")))
	expect(t, report.With(nil), asks("cpu=7"), "Admitted")

	pods := []*v1.Pod{old("b", "cpu=7")}
	expect(t, report.With(pods), asks("cpu=7"), "InFlight")
	expect(t, report.Excusing(MissesDepartures).With(pods), asks("cpu=7"), "Admitted")
}

func TestSumsThatExceedThePodsOfTheFingerprint(t *testing.T) {
	t.Run("are believed", func(t *testing.T) {
		expect(t, parse(t, sign(cpuOnly(2, 2), "all")).With(nil), asks("cpu=3"), "ZoneShortage")
	})
	t.Run("but not where spanning memory is counted in each of its zones", func(t *testing.T) {
		wide := old("wide", "cpu=500m memory=1Gi hugepages-1Gi=5Gi")
		const free = "memory=11Gi hugepages-1Gi=0"
		view := parse(t, sign(topology(restricted, "container", free, free), "all", wide)).With([]*v1.Pod{wide})
		expect(t, view, asks("cpu=500m memory=23Gi hugepages-1Gi=3Gi"), "Admitted")
	})
}

func TestManyContainersOnEightZonesEndQuickly(t *testing.T) {
	limits := make([]string, 40)
	for i := range limits {
		limits[i] = "cpu=2"
	}
	// No choice fits, but there are 8^24 to try. Giving up must not count as proof.
	view := parse(t, cpuOnly(7, 7, 7, 7, 7, 7, 7, 7)).With(nil)
	if _, proven := view.disprove(asks(limits...)); proven {
		t.Error("a search that ran out proved something")
	}
}

var speedCases = map[string]*numa.Pod{
	"admitted": asks("cpu=2 example.com/nic=1"),
	"refused":  asks("cpu=8 example.com/nic=1"),
}

func busyView(t testing.TB) *View {
	return parse(t, sign(topology(single, "container", "", ""), "all")).With([]*v1.Pod{assumed("a", "cpu=2 example.com/nic=1")})
}

func TestAdmitAllocatesOnlyItsRefusals(t *testing.T) {
	view := busyView(t)
	for name, pod := range speedCases {
		if allocations := testing.AllocsPerRun(100, func() { view.Admit(pod) }); int(allocations) > len(view.Admit(pod).Refusals) {
			t.Errorf("%s: %v allocations", name, allocations)
		}
	}
}

func BenchmarkAdmit(b *testing.B) {
	view := busyView(b)
	for name, pod := range speedCases {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				view.Admit(pod)
			}
		})
	}
}

func BenchmarkWith(b *testing.B) {
	report := parse(b, sign(topology(single, "container", "", ""), "all"))
	pods := []*v1.Pod{assumed("a", "cpu=2"), assumed("b", "cpu=4")}
	b.ReportAllocs()
	for b.Loop() {
		report.With(pods)
	}
}
