package numa

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"headroom.internal/headroom/internal/model/refusal"
	"headroom.internal/headroom/pkg/apis/nodefacts/v1alpha1"
)

// The oracle checks verdicts in bulk. These tests check the words, and what no 1.37 kubelet can be asked.

func withBudget(pod *v1.Pod, limits string) *v1.Pod {
	c, _ := container(limits)
	pod.Spec.Resources = &c.Resources
	return pod
}

func podLevelManagers(f *facts) {
	f.Kubelet.PodLevelResourceManagers, f.Kubelet.TopologyManagerScope = true, "pod"
}

func TestRefusalsSayWhatIsShort(t *testing.T) {
	const topology, unexpected, smt = refusal.ReasonTopologyAffinity, refusal.ReasonUnexpected, refusal.ReasonSMTAlignment
	sharing := guaranteed("cpu=2", "cpu=1")
	sharing.Spec.Containers[1].Resources = v1.ResourceRequirements{}
	for name, tc := range map[string]struct {
		facts     *facts
		residents []string
		pod       *v1.Pod
		reason    string
		evictable bool
		detail    string
	}{
		"CPUs split over zones": {
			newFacts("single-numa-node", 2, 4), []string{"cpu=4", "cpu=4"}, guaranteed("cpu=4"), topology, true,
			"needs 4 exclusive CPUs in one NUMA zone; the most free is 3, in zone 0 of n1",
		},
		"CPUs that fit a zone's total but not its allocatable": {
			newFacts("restricted", 2, 4), nil, guaranteed("cpu=8"), topology, false,
			"needs 8 exclusive CPUs in one NUMA zone; the most free is 7, in zone 0 of n1",
		},
		"two zones' worth of CPUs": {
			newFacts("restricted", 3, 4, noMemoryManager), []string{"cpu=4", "cpu=4"}, guaranteed("cpu=12"), topology, true,
			"needs 12 exclusive CPUs in 2 NUMA zones; the most free is 10, in zones 0 and 2 of n1",
		},
		"hugepages wider than a zone": {
			newFacts("single-numa-node", 2, 4), nil, guaranteed("hugepages-1Gi=6Gi"), topology, false,
			"needs 6Gi hugepages-1Gi in one NUMA zone; the most free is 4Gi, in zone 0 of n1",
		},
		"devices in one zone and CPUs in the other": {
			newFacts("single-numa-node", 2, 4), []string{"cpu=6", "cpu=2,nic=2"}, guaranteed("cpu=2,nic=1"), topology, true,
			"needs 2 exclusive CPUs in the same NUMA zones as its example.com/nic; the most free there is 1, in zone 0 of n1",
		},
		"CPUs wider than memory": {
			newFacts("restricted", 2, 4), nil, guaranteed("cpu=10,memory=1Gi"), topology, false,
			"needs 1Gi memory, which takes one NUMA zone of n1, while its cpu takes 2; the restricted policy wants the same zones for both",
		},
		"an init container picks a full zone": {
			newFacts("single-numa-node", 2, 4), []string{"cpu=4"}, guaranteed("init:cpu=1", "cpu=5"), topology, true,
			"container app1 needs 5 exclusive CPUs in the NUMA zone that an init container ties it to; the most free is 3, in zone 0 of n1",
		},
		"a small pod blocks spanning memory": {
			newFacts("none", 2, 4), []string{"memory=1Gi"}, guaranteed("memory=20Gi"), unexpected, true,
			"needs 20Gi memory in 2 NUMA zones; zones 0 and 1 of n1 could hold it, but memory that is already pinned groups them in another way",
		},
		"too little memory in all": {
			newFacts("best-effort", 2, 4), []string{"memory=10Gi", "memory=10Gi"}, guaranteed("memory=13Gi"), unexpected, true,
			"needs 13Gi memory pinned to NUMA zones; the most free is 12Gi, on n1",
		},
		"memory in fractions of a byte": {
			newFacts("none", 2, 4), nil, guaranteed("memory=0.1Gi"), unexpected, false,
			"asks for memory that is no whole number of bytes, which n1 cannot pin to a NUMA zone",
		},
		"none of a page size that the machine lacks": {
			newFacts("single-numa-node", 2, 4), nil, guaranteed("hugepages-32Mi=0"), unexpected, false,
			"names hugepages-32Mi, a page size that no NUMA zone of n1 has",
		},
		"too few CPUs in all": {
			newFacts("none", 2, 4), []string{"cpu=10"}, guaranteed("cpu=5"), unexpected, true,
			"needs 5 exclusive CPUs; the most free is 4, on n1",
		},
		"half a core": {
			newFacts("none", 2, 4, cpuOption("full-pcpus-only")), nil, guaranteed("cpu=3"), smt, false,
			"needs 3 exclusive CPUs, but n1 hands out only whole cores of 2 SMT threads",
		},
		"only the siblings of reserved CPUs": {
			newFacts("none", 2, 4, cpuOption("full-pcpus-only")), []string{"cpu=12"}, guaranteed("cpu=2"), smt, true,
			"needs 2 exclusive CPUs on whole cores; the most free is 0, on n1",
		},
		"too few devices in all": {
			newFacts("best-effort", 2, 4), []string{"nic=3"}, guaranteed("nic=2"), unexpected, true,
			"needs 2 example.com/nic; the most free and healthy is 1, on n1",
		},
		"a zero limit on a dead plugin": {
			newFacts("none", 2, 4, func(f *facts) { f.Devices[0] = v1alpha1.DevicePool{Resource: nic, Unplaced: 4} }), nil, guaranteed("nic=0"), unexpected, false,
			"sets a limit on example.com/nic, and no such device of n1 is healthy",
		},
		"a pod-level request with nothing to share": {
			newFacts("best-effort", 2, 4, podLevelManagers), nil, withBudget(sharing, "cpu=2,memory=1Gi"), refusal.ReasonEmptySharedPool, false,
			"its exclusive containers use up the pod-level cpu that n1 pins to NUMA zones, and others need a share",
		},
	} {
		t.Run(name, func(t *testing.T) {
			residents := each(tc.residents...)
			got := settle(t, tc.facts, residents...).With(residents).Admit(NewPod(tc.pod))
			if got.Outcome != Refused {
				t.Fatal(say(got))
			}
			r := got.Refusals[0]
			if r.Reason != tc.reason || r.Evictable != tc.evictable || r.Source != refusal.Facts || r.Detail("n1") != tc.detail {
				t.Errorf("got %s, evictable %t, from %s: %s", r.Reason, r.Evictable, r.Source, r.Detail("n1"))
			}
			if r.Summary() == "" || r.Remedy() == "" {
				t.Errorf("%s has no summary or no remedy", r.Cause)
			}
		})
	}
}

func TestWhatIsNotHeld(t *testing.T) {
	claimed := guaranteed("nic=3")
	claimed.Status.ExtendedResourceClaimStatus = &v1.PodExtendedResourceClaimStatus{
		RequestMappings: []v1.ContainerExtendedResourceRequest{{ContainerName: "app0", ResourceName: nic}},
	}
	burstable := guaranteed("cpu=10")
	burstable.Spec.Containers[0].Resources.Limits = nil
	const strict = "single-numa-node"
	for name, tc := range map[string]struct {
		facts *facts
		pod   *v1.Pod
		want  string
	}{
		"a Burstable pod":                         {newFacts(strict, 2, 4), burstable, "admitted"},
		"pod-level resources":                     {newFacts(strict, 2, 4), withBudget(guaranteed("cpu=10"), "cpu=10"), "admitted"},
		"a resource that no plugin registered":    {newFacts(strict, 2, 4), guaranteed("example.com/other=9"), "admitted"},
		"memory written with a decimal point":     {newFacts(strict, 2, 4), guaranteed("memory=1.5Gi"), "admitted"},
		"a device of DRA":                         {newFacts("none", 1, 4), claimed, "admitted"},
		"a device of DRA that a plugin has too":   {newFacts(strict, 2, 4), claimed, "unknown: dra"},
		"hugepages that the host has taken":       {newFacts(strict, 1, 4, func(f *facts) { f.Zones[0].Memory[0].TakenByHost = 4 * gi }), guaranteed("hugepages-1Gi=4Gi"), "admitted"},
		"nine zones":                              {newFacts(strict, 9, 4), guaranteed("cpu=10"), "unknown: zones"},
		"nine zones and a pod that they ignore":   {newFacts(strict, 9, 4), withBudget(guaranteed("cpu=10"), "cpu=10"), "admitted"},
		"more CPUs than the model holds":          {newFacts(strict, 2, 300), guaranteed("cpu=700"), "unknown: size"},
		"an option from the future":               {newFacts(strict, 2, 4, cpuOption("align-by-moon")), guaranteed("cpu=10"), "unknown: option"},
		"a policy from the future":                {newFacts("stricter", 2, 4), guaranteed("cpu=10"), "unknown: option"},
		"a verdict that hangs on a device's pick": {newFacts("restricted", 2, 4, noMemoryManager, threeAndThree), guaranteed("nic=4", "nic=2"), "unknown: device-pick"},
		"a verdict that hangs on a dead device's zone": {
			newFacts("restricted", 2, 4, noMemoryManager, func(f *facts) { f.Devices[0].Unplaced = 1 }), guaranteed("nic=3"), "unknown: unplaced-device",
		},
		"a dead device whose zone cannot matter": {newFacts(strict, 2, 4, func(f *facts) { f.Devices[0].Unplaced = 1 }), guaranteed("nic=2"), "admitted"},
	} {
		t.Run(name, func(t *testing.T) {
			if got := say(node(t, tc.facts).With(nil).Admit(NewPod(tc.pod))); got != tc.want {
				t.Errorf("got %s, want %s", got, tc.want)
			}
		})
	}
}

func threeAndThree(f *facts) { f.Devices[0].Groups[0].Healthy, f.Devices[0].Groups[1].Healthy = 3, 3 }

func TestOlderKubelets(t *testing.T) {
	release := func(version string) func(*facts) { return func(f *facts) { f.Kubelet.Version = version } }
	t.Run("device hints range over every zone before 1.36", func(t *testing.T) {
		// The container's CPUs fit only in zone 1, and only zone 0 has the devices of which it wants none.
		for version, want := range map[string]string{"v1.34.2-eks-1234": "admitted", "v1.35.0+k3s1": "admitted", "v1.36.1": "ZoneMismatch", "v1.38.0": "ZoneMismatch"} {
			f := newFacts("single-numa-node", 2, 4, release(version))
			f.Devices[0].Groups = f.Devices[0].Groups[:1]
			residents := each("cpu=4")
			if got := say(settle(t, f, residents...).With(residents).Admit(NewPod(guaranteed("cpu=4,nic=0")))); got != want {
				t.Errorf("%s: got %s, want %s", version, got, want)
			}
		}
	})
	t.Run("distributed CPUs keep to one socket from 1.37", func(t *testing.T) {
		for version, want := range map[string][]int64{"v1.36.8": {3000, 2000, 2000, 3000}, "v1.37.0": {0, 0, 7000, 3000}} {
			f := newFacts("none", 4, 4, release(version), noMemoryManager)
			f.Kubelet.CPUManagerPolicyOptions = map[string]string{"distribute-cpus-across-numa": "true", "align-by-socket": "true"}
			f.Kubelet.ReservedCPUs = "0-1,16-17,4,8,12-13,28-29,2,14"
			for z := range f.Zones {
				for c := range f.Zones[z].Cores {
					f.Zones[z].Cores[c].Socket = int32(z / 2)
				}
			}
			var got []int64
			for _, zone := range node(t, f).With(each("cpu=10")).Zones() {
				got = append(got, zone.Resources[0].Free)
			}
			if !slices.Equal(got, want) {
				t.Errorf("%s leaves %v, want %v", version, got, want)
			}
		}
	})
	t.Run("the pod-level managers of 1.36 are not modelled", func(t *testing.T) {
		if got := node(t, newFacts("restricted", 2, 4, podLevelManagers, release("v1.36.3"))).With(nil).Doubt(); got != DoubtOption {
			t.Errorf("the doubt is %q", got)
		}
	})
}

func TestZonesCountPodsInFlight(t *testing.T) {
	f, residents := newFacts("single-numa-node", 2, 4), each("cpu=4,memory=1Gi,nic=1", "cpu=1")
	f.Zones[1].ID, f.Devices[0].Groups[1].Zones = 3, []int32{3}
	got := settle(t, f, residents...).With(append(residents[:1], guaranteed("cpu=5,memory=2Gi,hugepages-1Gi=1Gi"))).Zones()
	want := []ZoneUsage{
		{0, []ResourceUsage{{"cpu", 7000, 3000}, {"hugepages-1Gi", 4 * gi, 4 * gi}, {"memory", 16 * gi, 15 * gi}, {nic, 2, 1}}},
		{3, []ResourceUsage{{"cpu", 7000, 2000}, {"hugepages-1Gi", 4 * gi, 3 * gi}, {"memory", 16 * gi, 14 * gi}, {nic, 2, 2}}},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestHugeRequestsAreRefused(t *testing.T) {
	view := node(t, newFacts("best-effort", 2, 4, podLevelManagers)).With(nil)
	for _, name := range []v1.ResourceName{"cpu", "memory", nic} {
		pod := guaranteed(slices.Repeat([]string{"nic=0"}, maxContainers)...)
		for _, c := range pod.Spec.Containers {
			c.Resources.Requests[name], c.Resources.Limits[name] = resource.MustParse("9e30"), resource.MustParse("9e30")
		}
		if got := view.Admit(NewPod(pod)); got.Outcome != Refused || got.Refusals[0].Resource != name {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestAdmitIsSafeForConcurrentUse(t *testing.T) {
	n, inFlight := node(t, newFacts("single-numa-node", 2, 4)), each("cpu=4", "cpu=2")
	var pods []*Pod
	var want []string
	for cpus := range 9 {
		pods = append(pods, NewPod(guaranteed(fmt.Sprint("cpu=", cpus+1))))
		want = append(want, say(n.With(inFlight).Admit(pods[cpus])))
	}
	views := []*View{n.With(inFlight), n.With(inFlight)}
	var group sync.WaitGroup
	for worker := range 8 {
		group.Go(func() {
			for i := range 200 {
				if at := (i + worker) % len(pods); say(views[i%2].Admit(pods[at])) != want[at] {
					t.Errorf("pod %d is judged otherwise than in %s", at, strings.Join(want, ", "))
					return
				}
			}
		})
	}
	group.Wait()
}

func TestUnequalCoresLetTheKubeletHandACPUOutTwice(t *testing.T) {
	f := newFacts("best-effort", 1, 1, noMemoryManager)
	f.Kubelet.ReservedCPUs = "0"
	f.Zones[0].Cores = []v1alpha1.Core{{CPUs: "0"}, {CPUs: "1,5"}, {CPUs: "2"}, {CPUs: "3,7"}}
	// The first container leaves three CPUs, one on a half-used core that the kubelet then takes whole.
	if got := say(node(t, f).With(nil).Admit(NewPod(guaranteed("cpu=2", "cpu=4")))); got != "admitted" {
		t.Error(got)
	}
}
