package numa

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.internal/headroom/pkg/apis/nodefacts/v1alpha1"
)

func TestPodsInFlight(t *testing.T) {
	started := func(pods []*v1.Pod) []*v1.Pod {
		for _, pod := range pods {
			pod.Status.StartTime = &metav1.Time{}
		}
		return pods
	}
	ended := guaranteed("cpu=7")
	ended.Status.Phase = v1.PodFailed
	// Each zone has 7 CPUs to give.
	for name, tc := range map[string]struct {
		staying, departed []string
		inFlight          []*v1.Pod
		pod, want         string
	}{
		"room in every order":                            {nil, nil, each("cpu=4", "cpu=3"), "cpu=4", "admitted"},
		"no room once they have arrived":                 {nil, nil, each("cpu=4", "cpu=4"), "cpu=4", "ZoneShortage"},
		"it fits beside a pod that needs a whole zone":   {[]string{"cpu=4"}, nil, each("cpu=7"), "cpu=3", "admitted"},
		"two small ones share a zone in either order":    {nil, nil, each("cpu=4", "cpu=3"), "cpu=7", "admitted"},
		"either takes the other zone if it comes second": {[]string{"cpu=2"}, nil, each("cpu=5"), "cpu=3", "admitted"},
		"it fits beside either of two large ones":        {nil, nil, each("cpu=5", "cpu=5"), "cpu=2", "admitted"},
		"two small ones first leave no zone for 5":       {nil, nil, each("cpu=5", "cpu=5", "cpu=2"), "cpu=2", "InFlight"},
		"unless the large ones have started":             {nil, nil, append(started(each("cpu=5", "cpu=5")), guaranteed("cpu=2")), "cpu=2", "admitted"},
		"a pod that is doomed anyway":                    {nil, nil, each("cpu=9"), "cpu=7", "admitted"},
		"one of three is doomed anyway":                  {nil, nil, each("cpu=5", "cpu=5", "cpu=5"), "cpu=2", "admitted"},
		"a pod that has ended":                           {[]string{"cpu=7"}, nil, []*v1.Pod{ended}, "cpu=7", "admitted"},
		"a departure frees its zone":                     {[]string{"cpu=7"}, []string{"cpu=7"}, nil, "cpu=7", "admitted"},
		"a pod came before or after a departure":         {[]string{"cpu=2"}, []string{"cpu=4"}, each("cpu=3"), "cpu=7", "InFlight"},
		"either side of the departure will do":           {[]string{"cpu=2"}, []string{"cpu=4"}, each("cpu=3"), "cpu=5", "admitted"},
		"a started pod for which the facts are old":      {[]string{"cpu=7"}, nil, started(each("cpu=9")), "cpu=7", "admitted"},
		"what no order can help":                         {nil, nil, each("cpu=5", "cpu=5", "cpu=2"), "memory=0.1Gi", "FractionalMemory"},
	} {
		t.Run(name, func(t *testing.T) {
			residents := each(slices.Concat(tc.staying, tc.departed)...)
			n := settle(t, newFacts("single-numa-node", 2, 4), residents...)
			got := n.With(slices.Concat(residents[:len(tc.staying)], tc.inFlight)).Admit(NewPod(guaranteed(tc.pod)))
			if say(got) != tc.want {
				t.Errorf("got %s, want %s", say(got), tc.want)
			}
			if (got.Outcome == Wait) != (tc.want == "InFlight") {
				t.Errorf("the outcome is %v", got.Outcome)
			}
			if len(got.Refusals) > 0 && got.Refusals[0].Evictable != (tc.want == "ZoneShortage") {
				t.Errorf("evictable is %t", got.Refusals[0].Evictable)
			}
		})
	}
}

func TestABurstOfAlikePodsFillsTheNodeWithoutWaiting(t *testing.T) {
	manyNICs := func(f *facts) {
		for i := range f.Devices[0].Groups {
			f.Devices[0].Groups[i].Healthy = 15
		}
	}
	pods := map[string][]string{
		"CPUs":                  {"cpu=2"},
		"memory":                {"memory=1Gi"},
		"CPUs and a device":     {"cpu=2,nic=1"},
		"an init container":     {"init:cpu=2", "cpu=2"},
		"a larger init":         {"init:memory=128Mi", "cpu=2"},
		"a sidecar, and device": {"sidecar:cpu=1", "cpu=1,nic=1"},
	}
	for _, policy := range []string{"none", "best-effort", "restricted", "single-numa-node"} {
		for _, zones := range []int{2, 4} {
			for name, containers := range pods {
				t.Run(fmt.Sprintf("%s, %d zones, %s", policy, zones, name), func(t *testing.T) {
					n := node(t, newFacts(policy, zones, 16, manyNICs))
					var inFlight []*v1.Pod
					verdict := Verdict{}
					for verdict.Outcome == Admitted {
						pod := guaranteed(containers...)
						pod.Spec.Containers[0].Name = string(pod.UID) // which the kubelet ignores
						if verdict = n.With(inFlight).Admit(NewPod(pod)); verdict.Outcome == Admitted {
							inFlight = append(inFlight, pod)
						}
					}
					if len(inFlight) < 30 || verdict.Outcome != Refused {
						t.Fatalf("%s after %d pods", say(verdict), len(inFlight))
					}
					settled := settle(t, newFacts(policy, zones, 16, manyNICs), inFlight...)
					if got := settled.With(inFlight).Admit(NewPod(guaranteed(containers...))); got.Outcome != Refused {
						t.Errorf("stopped at %d pods, and one more is %s", len(inFlight), say(got))
					}
				})
			}
		}
	}
}

func TestAZoneForEachIsClaimedOnlyWhereEveryOrderIsSafe(t *testing.T) {
	random, claimed := rand.New(rand.NewPCG(1, 1)), 0
	pod := func() *v1.Pod {
		containers := make([]string, 1+random.IntN(4)/3)
		for i := range containers {
			containers[i] = fmt.Sprintf("cpu=%d,memory=%dGi,nic=%d", 1+random.IntN(7), 1+random.IntN(12), random.IntN(3))
		}
		return guaranteed(containers...)
	}
	for i := range 3000 {
		f := newFacts([]string{"single-numa-node", "restricted"}[i%5/4], 2+random.IntN(7), 4)
		for z := range f.Zones {
			f.Devices[0].Groups[z].Healthy = random.Int32N(4)
		}
		var inFlight []*v1.Pod
		for range 1 + random.IntN(3) {
			inFlight = append(inFlight, pod())
		}
		view, ours := node(t, f).With(inFlight), NewPod(pod())
		if !view.hasZoneForEach(ours) {
			continue
		}
		claimed++
		a := newAttempt(&view.node.machine)
		if got := newSearch(a).judge(view, ours); got != Admitted {
			t.Fatalf("case %d: the search says %s", i, got)
		}
		a.done()
	}
	if claimed < 300 {
		t.Errorf("only %d cases had a zone for each pod", claimed)
	}
}

func TestOnlyEvictionsThatFreeAZoneHelp(t *testing.T) {
	// The first two share zone 0, and the last two zone 1.
	residents := each("cpu=4", "cpu=3", "cpu=4", "cpu=2")
	f := newFacts("single-numa-node", 2, 4)
	n, pod := settle(t, f, residents...), NewPod(guaranteed("cpu=6"))
	for _, tc := range []struct {
		staying []int
		want    string
	}{{[]int{0, 2}, "ZoneShortage"}, {[]int{1, 3}, "ZoneShortage"}, {[]int{0, 1}, "admitted"}, {[]int{2, 3}, "admitted"}} {
		if got := say(n.With([]*v1.Pod{residents[tc.staying[0]], residents[tc.staying[1]]}).Admit(pod)); got != tc.want {
			t.Errorf("with pods %v: got %s, want %s", tc.staying, got, tc.want)
		}
	}

	f.StaticPods = []v1alpha1.StaticPod{{UID: residents[0].UID}, {UID: residents[2].UID}}
	if got := node(t, f).With(nil).Admit(pod); got.Outcome != Refused || got.Refusals[0].Evictable {
		t.Errorf("with a static pod in each zone: %+v", got)
	}
}

func TestAPodThatHoldsNothingIsNotAwaited(t *testing.T) {
	// Only its init container had memory of its own, so the facts will never list it.
	pod := withBudget(guaranteed("init:memory=16Gi", "cpu=1"), "cpu=2,memory=16Gi")
	pod.Spec.Containers[0].Resources, pod.Status.StartTime = v1.ResourceRequirements{}, &metav1.Time{}
	n := node(t, newFacts("single-numa-node", 1, 4, func(f *facts) { f.Kubelet.PodLevelResourceManagers = true }))
	if got := say(n.With([]*v1.Pod{pod}).Admit(NewPod(guaranteed("memory=16Gi")))); got != "admitted" {
		t.Error(got)
	}
}

func TestAMirrorIsNotCountedBesideItsStaticPod(t *testing.T) {
	static, mirror := guaranteed("cpu=7"), guaranteed("cpu=7")
	mirror.Annotations = map[string]string{v1.MirrorPodAnnotationKey: string(static.UID)}
	f := newFacts("single-numa-node", 2, 4)
	view := settle(t, f, static).With([]*v1.Pod{mirror})
	if got := say(view.Admit(NewPod(guaranteed("cpu=7")))); got != "admitted" {
		t.Errorf("the other zone is free, but the pod is %s", got)
	}
	if got := say(view.Admit(NewPod(guaranteed("cpu=7", "cpu=7")))); got != "ZoneShortage" {
		t.Errorf("the static pod has one zone, but the pod is %s", got)
	}
}
