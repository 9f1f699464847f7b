package numa

import (
	"testing"

	"headroom.internal/headroom/pkg/apis/nodefacts/v1alpha1"
)

// withIdleZones adds zones that have nothing, as a GB200 does for each slice of a GPU.
func withIdleZones(first, count int32) func(*facts) {
	return func(f *facts) {
		for id := first; id < first+count; id++ {
			f.Zones = append(f.Zones, v1alpha1.Zone{ID: id, Memory: []v1alpha1.ZoneMemory{{Resource: "memory"}}})
		}
	}
}

func TestMachinesOfManyZones(t *testing.T) {
	gb200 := withIdleZones(2, 32)
	for name, c := range map[string]struct {
		facts     *facts
		pod, want string
		shown     int
	}{
		"a GB200 admits":                   {newFacts("single-numa-node", 2, 4, noMemoryManager, gb200), "cpu=7,nic=2", "Admitted", 2},
		"a GB200 refuses":                  {newFacts("single-numa-node", 2, 4, noMemoryManager, gb200), "cpu=8", "ZoneShortage", 2},
		"a GB200 under policy none":        {newFacts("none", 2, 4, noMemoryManager, gb200), "cpu=15", "ExclusiveCPUs", 2},
		"idle zones past the highest ID":   {newFacts("none", 2, 4, noMemoryManager, withIdleZones(250, 6)), "cpu=15", "ExclusiveCPUs", 2},
		"those under a policy":             {newFacts("restricted", 2, 4, noMemoryManager, withIdleZones(250, 6)), "cpu=2", DoubtZones, 0},
		"pinned memory beside idle zones":  {newFacts("restricted", 1, 4, withIdleZones(1, 8)), "cpu=1,memory=17Gi", "PinnedMemory", 1},
		"that under best-effort":           {newFacts("best-effort", 1, 4, withIdleZones(1, 8)), "cpu=1", DoubtZones, 0},
		"CPUs in 24 zones, only counted":   {newFacts("none", 24, 2, noMemoryManager), "cpu=73", "ExclusiveCPUs", 0},
		"CPUs in 24 zones, in whole cores": {newFacts("none", 24, 2, noMemoryManager, cpuOption("full-pcpus-only")), "cpu=3", "PartialCore", 0},
		"CPUs in 9 zones, to be aligned":   {newFacts("single-numa-node", 9, 2, noMemoryManager), "cpu=2", DoubtZones, 0},
	} {
		view := node(t, c.facts).With(nil)
		verdict := view.Admit(NewPod(guaranteed(c.pod)))
		got := verdict.Outcome.String()
		if verdict.Outcome == Refused {
			got = string(verdict.Refusals[0].Cause)
		} else if verdict.Outcome == Unknown {
			got = verdict.Doubt
		}
		if got != c.want || len(view.Zones()) != c.shown {
			t.Errorf("%s: got %s and %d zones, want %s and %d", name, got, len(view.Zones()), c.want, c.shown)
		}
	}
}
