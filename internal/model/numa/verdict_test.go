package numa

import (
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"
)

func TestARefusalListsEveryShortage(t *testing.T) {
	const strict = "single-numa-node"
	for name, tc := range map[string]struct {
		policy              string
		residents, inFlight []string
		pod                 string
		want                []string
	}{
		"one resource":          {strict, []string{"cpu=4", "cpu=4"}, nil, "cpu=4,nic=1", []string{"cpu true"}},
		"CPUs and devices":      {strict, []string{"cpu=4,nic=1", "cpu=4,nic=1"}, nil, "cpu=4,nic=2", []string{nic + " true", "cpu true"}},
		"behind pods in flight": {strict, nil, []string{"cpu=4,nic=1", "cpu=4,nic=1"}, "cpu=4,nic=2", []string{nic + " true", "cpu true"}},
		"no eviction cures the first": {
			strict, []string{"cpu=4", "cpu=4"}, nil, "cpu=4,nic=3", []string{nic + " false", "cpu true"},
		},
		"each kind of memory": {
			"best-effort", nil, nil, "cpu=15,memory=40Gi,hugepages-1Gi=9Gi,nic=5",
			[]string{nic + " false", "cpu false", "memory false", "hugepages-1Gi false"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			residents := each(tc.residents...)
			view := settle(t, newFacts(tc.policy, 2, 4), residents...).With(append(residents, each(tc.inFlight...)...))
			var got []string
			for _, r := range view.Admit(NewPod(guaranteed(tc.pod))).Refusals {
				got = append(got, fmt.Sprint(r.Resource, " ", r.Evictable))
			}
			if !slices.Equal(got, tc.want) {
				t.Errorf("the shortages, and whether eviction cures them, are %q, want %q", got, tc.want)
			}
		})
	}
}

func TestAnAdmissionTellsItsZonesAndTheRoomLeft(t *testing.T) {
	f := newFacts("single-numa-node", 2, 4)
	f.Zones[1].ID, f.Devices[0].Groups[1].Zones = 3, []int32{3}
	view := node(t, f).With(each("cpu=4,memory=1Gi"))
	before := view.Zones()

	landing := view.Admit(NewPod(guaranteed("init:memory=4Gi", "cpu=5,memory=2Gi,nic=1"))).Placement.Landing()
	chosen, left := landing.Zones, landing.After
	want := []ZoneUsage{
		{0, []ResourceUsage{{"cpu", 7000, 3000}, {"hugepages-1Gi", 4 * gi, 4 * gi}, {"memory", 16 * gi, 15 * gi}, {nic, 2, 2}}},
		{3, []ResourceUsage{{"cpu", 7000, 2000}, {"hugepages-1Gi", 4 * gi, 4 * gi}, {"memory", 16 * gi, 14 * gi}, {nic, 2, 1}}},
	}
	if diff := cmp.Diff(want, left); chosen != 1<<3 || diff != "" {
		t.Errorf("chose zones %b, and left (-want +got):\n%s", chosen, diff)
	}
	if diff := cmp.Diff(before, view.Zones()); diff != "" {
		t.Errorf("asking changed the view:\n%s", diff)
	}
	if refused := view.Admit(NewPod(guaranteed("cpu=9"))).Placement.Landing(); refused.Zones != 0 || refused.After != nil {
		t.Errorf("a refused pod is placed in zones %b", refused.Zones)
	}
}

func TestAResidentCountsAtTheSizeThatItWasGranted(t *testing.T) {
	small := guaranteed("cpu=500m").Spec.Containers[0].Resources
	pending := func(reason string) []v1.PodCondition {
		return []v1.PodCondition{{Type: v1.PodResizePending, Status: v1.ConditionTrue, Reason: reason}}
	}
	granted := []v1.ContainerStatus{{Name: "app0", AllocatedResources: small.Requests, Resources: &small}}
	for name, tc := range map[string]struct {
		status v1.PodStatus
		want   string
	}{
		"not yet admitted":      {v1.PodStatus{}, "ZoneShortage"},
		"an infeasible resize":  {v1.PodStatus{Conditions: pending(v1.PodReasonInfeasible), ContainerStatuses: granted}, "admitted"},
		"a deferred resize":     {v1.PodStatus{Conditions: pending(v1.PodReasonDeferred), ContainerStatuses: granted}, "admitted"},
		"a resize not yet seen": {v1.PodStatus{ContainerStatuses: granted}, "admitted"},
		"only the actual size":  {v1.PodStatus{ContainerStatuses: []v1.ContainerStatus{{Name: "app0", Resources: &small}}}, "admitted"},
		"no container yet":      {v1.PodStatus{Conditions: pending(v1.PodReasonInfeasible)}, "admitted"},
		// Only an alpha gate lets the kubelet grant this, and it then pins no CPU.
		"a granted resize": {v1.PodStatus{Phase: v1.PodRunning}, "admitted"},
	} {
		t.Run(name, func(t *testing.T) {
			resident := guaranteed("cpu=6")
			resident.Generation, resident.Status = 2, tc.status
			view := node(t, newFacts("single-numa-node", 1, 4, noMemoryManager)).With([]*v1.Pod{resident})
			if got := say(view.Admit(NewPod(guaranteed("cpu=4")))); got != tc.want {
				t.Errorf("got %s, want %s", got, tc.want)
			}
		})
	}
}
