package nrt

import (
	"slices"
	"testing"

	v1 "k8s.io/api/core/v1"

	"headroom.internal/headroom/internal/model/numa"
)

// partlyUsed has 2 CPUs and 2 NICs left in zone 0, and 3 CPUs in zone 1.
func partlyUsed(t *testing.T) *View {
	object := unlist(topology(single, "container", "cpu=2", "cpu=3 example.com/nic=0"), "memory", "hugepages-1Gi")
	return parse(t, object).With([]*v1.Pod{old("a", "cpu=5"), old("b", "cpu=4 example.com/nic=2")})
}

func TestARefusalListsEveryShortage(t *testing.T) {
	var got []v1.ResourceName
	for _, r := range partlyUsed(t).Admit(asks("cpu=4 example.com/nic=3")).Refusals {
		got = append(got, r.Resource)
	}
	if want := []v1.ResourceName{"cpu", "example.com/nic"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAnAdmissionTellsItsZonesAndTheRoomLeft(t *testing.T) {
	landing := partlyUsed(t).Admit(asks("cpu=3")).Placement.Landing()
	chosen, left := landing.Zones, landing.After
	if chosen != 1<<1 || left[0].Resources[0].Free != 2000 || left[1].Resources[0].Free != 0 {
		t.Errorf("chose zones %b, and left %v", chosen, left)
	}
}

func TestAPodThatIsTooComplexIsNotJudged(t *testing.T) {
	if got := partlyUsed(t).Admit(asks(slices.Repeat([]string{"cpu=1"}, 65)...)); got.Doubt != numa.DoubtComplexity {
		t.Errorf("got %+v", got)
	}
}

func TestAResizeThatTheKubeletRefusedTakesNoRoom(t *testing.T) {
	resident, granted := old("a", "cpu=6"), assumed("a", "cpu=500m").Spec.Containers[0].Resources
	resident.Status.ContainerStatuses = []v1.ContainerStatus{{Name: resident.Spec.Containers[0].Name, AllocatedResources: granted.Requests}}
	object := sign(unlist(topology(single, "container", ""), "memory"), "all", resident)
	expect(t, parse(t, object).With([]*v1.Pod{resident}), asks("cpu=4"), "Admitted")
}
