package nrt

import (
	"testing"

	v1 "k8s.io/api/core/v1"

	"headroom.internal/headroom/internal/model/numa"
	"headroom.internal/headroom/internal/model/refusal"
)

// fragmented has 2 CPUs left in zone 0 and 3 in zone 1, less what the unreported pods take.
func fragmented(t *testing.T, policy string, unreported ...*v1.Pod) *View {
	object := unlist(topology(policy, "container", "cpu=2", "cpu=3"), "memory", "hugepages-1Gi")
	return parse(t, object).With(append(unreported, old("a", "cpu=5"), old("b", "cpu=4")))
}

func TestALenientNodeTellsWhereAPodLands(t *testing.T) {
	for name, tc := range map[string]struct {
		view      *View
		pod       string
		zones     uint64
		alignment numa.Alignment
	}{
		"the first zone that fits": {fragmented(t, "best-effort"), "cpu=2", 0b01, numa.Aligned},
		"after an unreported pod":  {fragmented(t, "best-effort", assumed("c", "cpu=1")), "cpu=2", 0b10, numa.Aligned},
		"no zone fits":             {fragmented(t, "best-effort"), "cpu=4", 0b11, numa.Split},
		"policy none":              {fragmented(t, "none"), "cpu=2", 0b11, numa.Unmanaged},
	} {
		if got := tc.view.Admit(asks(tc.pod)).Placement.Landing(); got.Zones != tc.zones || got.Alignment != tc.alignment {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestARequestForAlignmentIsJudgedByTheSums(t *testing.T) {
	for name, tc := range map[string]struct {
		view *View
		pod  string
		want refusal.Cause
	}{
		"a zone fits":                    {fragmented(t, "best-effort"), "cpu=3", ""},
		"no zone fits":                   {fragmented(t, "best-effort"), "cpu=4", refusal.ZoneShortage},
		"an unreported pod may be there": {fragmented(t, "best-effort", assumed("c", "cpu=1")), "cpu=3", refusal.InFlight},
		"policy none":                    {fragmented(t, "none"), "cpu=1", refusal.NotAligned},
	} {
		var got refusal.Refusal
		if refusals := tc.view.Admit(asks(tc.pod).Under(single)).Refusals; len(refusals) > 0 {
			got = refusals[0]
		}
		if got.Cause != tc.want || got.Reason != "" {
			t.Errorf("%s: got %+v, want the cause %q", name, got, tc.want)
		}
	}
}
