package numa

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	v1 "k8s.io/api/core/v1"
)

// The oracle holds Ways to the kubelet, and this holds the grants to Ways: before the pod comes, and once it is reported.
func TestWhatIsForeseenIsWhatTheFactsThenShow(t *testing.T) {
	random, compared := rand.New(rand.NewPCG(1, 2)), map[bool]int{}
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	size := func() string {
		return "cpu=" + pick("500m", "1500m", "1", "2", "3", "5") + pick("", ",hugepages-1Gi=1Gi", ",hugepages-1Gi=3Gi") + pick("", "", ",nic=1")
	}
	for range 300 {
		policy, scope := pick("best-effort", "restricted", "single-numa-node"), pick("container", "pod")
		f := newFacts(policy, 2, 4, func(f *facts) { f.Kubelet.TopologyManagerScope = scope })
		var residents []*v1.Pod
		for range 4 {
			specs := []string{size(), pick("", "init:", "sidecar:") + size()}[:1+random.IntN(2)]
			pod, view := guaranteed(specs...), node(t, f).With(residents)
			if view.Admit(NewPod(pod)).Outcome != Admitted {
				continue
			}
			foreseen := view.Pinning(pod)
			for way := range view.Ways(NewPod(pod)) {
				way.Holding.UID = pod.UID
				f.Pods, residents = append(f.Pods, way.Holding), append(residents, pod)
				break
			}
			n, err := FromFacts(f)
			if err != nil {
				break // Memory that spans zones needs a ledger, which a Way lacks.
			}
			granted := n.Granted(pod, pod.UID)
			if foreseen.Doubt != "" || granted.Doubt != "" {
				continue
			}
			compared[foreseen.Pinned()]++
			same := func(a, b Grant) bool {
				return !a.Works || a.CPUs == 0 && b.CPUs == 0 || b.Inexact || reflect.DeepEqual(a, b)
			}
			if fmt.Sprint(foreseen.Obstacles) != fmt.Sprint(granted.Obstacles) || !slices.EqualFunc(foreseen.Grants, granted.Grants, same) {
				t.Fatalf("%q under %s and scope %s:\nforeseen %+v\ngranted  %+v", specs, policy, scope, foreseen, granted)
			}
		}
	}
	if compared[true] < 100 || compared[false] < 100 {
		t.Errorf("compared only %d pinned pods and %d others", compared[true], compared[false])
	}
}
