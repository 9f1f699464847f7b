package numa

import (
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/pkg/apis/nodefacts/v1alpha1"
)

func asking(policy string, pod *v1.Pod) *v1.Pod {
	pod.Annotations = map[string]string{names.PolicyAnnotation: policy}
	return pod
}

// Each zone has 7 CPUs, and the kubelet would admit every one of these pods.
func TestARequestForAlignmentHoldsInEveryOrder(t *testing.T) {
	aligned := func(limits string) *v1.Pod { return asking("restricted", guaranteed(limits)) }
	started := aligned("cpu=5")
	started.Status.StartTime = &metav1.Time{}
	for name, tc := range map[string]struct {
		residents []string
		inFlight  []*v1.Pod
		pod       *v1.Pod
		want      string
	}{
		"a zone for each":                      {nil, []*v1.Pod{aligned("cpu=6")}, aligned("cpu=6"), "admitted"},
		"no zone after those on their way":     {nil, each("cpu=5", "cpu=5"), aligned("cpu=4"), "ZoneShortage"},
		"only one order leaves a zone":         {[]string{"cpu=2"}, each("cpu=1", "cpu=5"), aligned("cpu=6"), "InFlight"},
		"a later pod could take the last zone": {[]string{"cpu=4"}, []*v1.Pod{aligned("cpu=5")}, guaranteed("cpu=4"), "InFlight"},
		"but not from a pod that has started":  {[]string{"cpu=4"}, []*v1.Pod{started}, guaranteed("cpu=4"), "admitted"},
		"or from one that asks for nothing":    {[]string{"cpu=4"}, each("cpu=5"), guaranteed("cpu=4"), "admitted"},
	} {
		t.Run(name, func(t *testing.T) {
			residents := each(tc.residents...)
			view := settle(t, newFacts("best-effort", 2, 4, noMemoryManager), residents...).With(append(residents, tc.inFlight...))
			verdict := view.Admit(NewPod(tc.pod).Under(RequestedPolicy(tc.pod)))
			if got := say(verdict); got != tc.want {
				t.Errorf("got %s, want %s", got, tc.want)
			}
			if verdict.Outcome == Refused && (!verdict.Refusals[0].Requested || verdict.Refusals[0].Reason != "" || !verdict.Refusals[0].Evictable) {
				t.Errorf("the kubelet would not reject this pod, and an eviction would help, but got %+v", verdict.Refusals[0])
			}
		})
	}
}

func TestALandingTellsWhetherThePodIsSplitAndHowFar(t *testing.T) {
	distances := func(f *facts) { f.Zones[0].Distances, f.Zones[1].Distances = []int32{10, 32}, []int32{32, 10} }
	residents := each("cpu=4", "cpu=1", "cpu=5")
	view := settle(t, newFacts("best-effort", 2, 4, noMemoryManager, distances), residents...).With(residents)

	if got := view.Admit(NewPod(guaranteed("cpu=2"))).Placement; got.SplitOver() != 0 || got.Landing().Neighbours != 2 {
		t.Errorf("a pod that fits beside two others lands as %+v", got.Landing())
	}
	if got := view.Admit(NewPod(guaranteed("cpu=4"))).Placement; got.SplitOver() != 0b11 || got.Landing().Distance != 84 {
		t.Errorf("a pod that fits no zone lands as %+v", got.Landing())
	}
}

func TestMemoryPinnedToAnIdleZoneIsADoubtAndNoError(t *testing.T) {
	f := newFacts("restricted", 2, 4)
	for id := range int32(8) {
		f.Zones = append(f.Zones, v1alpha1.Zone{ID: 2 + id})
	}
	if doubt := node(t, f).With(nil).Doubt(); doubt != "" {
		t.Fatalf("idle zones alone give the doubt %q", doubt)
	}
	f.Pods = []v1alpha1.PodHolding{{UID: "wide", Memory: []v1alpha1.MemoryBlock{{Resource: "memory", Zones: []int32{0, 1, 2}, Bytes: gi}}}}
	if doubt := node(t, f).With(nil).Doubt(); doubt != DoubtZones {
		t.Errorf("got the doubt %q", doubt)
	}
}
