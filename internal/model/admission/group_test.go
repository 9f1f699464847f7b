package admission_test

import (
	"testing"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/test/objects"
)

func TestUnboundMembersTakeTheirZonesLargestFirst(t *testing.T) {
	pod := func(name, group, cpus string) *v1.Pod {
		pod := objects.Pod(name, objects.Spec(objects.Guaranteed("cpu="+cpus)))
		pod.UID, pod.Status.QOSClass = types.UID(name), v1.PodQOSGuaranteed
		pod.Spec.SchedulingGroup = &v1.PodSchedulingGroup{PodGroupName: &group}
		return pod
	}
	known, err := admission.NewFacts(&objects.ZonedFacts("n1", 8, 6).Spec)
	if err != nil {
		t.Fatal(err)
	}
	// The kubelet gives the first zone to whichever comes first, and only that zone can hold 7 CPUs.
	large, small := pod("large", "train", "7"), pod("small", "train", "2")
	bound := large.DeepCopy()
	bound.Status.Conditions = []v1.PodCondition{{Type: v1.PodScheduled, Status: v1.ConditionTrue}}
	for name, test := range map[string]struct {
		pod, other *v1.Pod
		outcome    admission.Outcome
		follows    bool
	}{
		"the small one follows":             {small, large, admission.Admit, true},
		"the large one goes first":          {large, small, admission.Admit, false},
		"a bound member is waited for":      {small, bound, admission.Wait, false},
		"another group's pod is waited for": {small, pod("foreign", "other", "7"), admission.Wait, false},
		"no order makes room for two":       {large, pod("larger", "train", "8"), admission.Refuse, false},
	} {
		node := admission.NewNode(newNode("cpu=32 memory=8Gi pods=10"), []*v1.Pod{test.other}, admission.Knowledge{Facts: known})
		if d := admission.Decide(admission.NewPod(test.pod), node, admission.Policy{}); d.Outcome != test.outcome || d.FollowsMembers != test.follows {
			t.Errorf("%s: got %v, and follows is %v", name, d.Outcome, d.FollowsMembers)
		}
	}
}
