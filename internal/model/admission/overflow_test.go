package admission_test

import (
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"

	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/test/objects"
)

var overflowing = [][]string{
	{"cpu=1e16"}, {"cpu=1e19"}, {"cpu=18446744073709552"}, {"memory=100E"}, {"memory=1e9999"}, {"memory=100Ei"}, {"memory=5E", "memory=5E"},
	{"ephemeral-storage=1e30"}, {"hugepages-1Gi=100E"}, {"a.io/gpu=1e19"},
}

func podAsking(containers []string) *v1.Pod {
	pod := objects.Pod("pod", v1.PodSpec{})
	for _, requests := range containers {
		pod.Spec.Containers = append(pod.Spec.Containers, objects.Burstable(requests))
	}
	return pod
}

const roomy = "cpu=4 memory=8Gi ephemeral-storage=1Ti hugepages-1Gi=2Gi a.io/gpu=1 pods=10"

func TestARequestThatOverflowsFitsNowhere(t *testing.T) {
	for _, requests := range overflowing {
		// The stock filters let such a pod through, so they cannot be relied on.
		for _, stockPassed := range []bool{false, true} {
			pod := admission.NewPod(podAsking(requests))
			d := admission.Decide(pod, admission.NewNode(newNode(roomy), nil, admission.Knowledge{}), admission.Policy{StockFiltersPassed: stockPassed})
			if d.Outcome != admission.Refuse || !pod.Particular() || d.Refusals[0].Evictable || !strings.Contains(d.Refusals[0].Detail("n1"), "than any node can have") {
				t.Errorf("%s: %+v", requests, d)
			}
		}
	}
}

func TestAnOverflowingPodThatAKubeletLetInClosesNoNode(t *testing.T) {
	for _, requests := range []string{"cpu=1e16", "cpu=18446744073709552", "memory=10E"} {
		node := admission.NewNode(newNode(roomy), []*v1.Pod{podAsking([]string{requests})}, admission.Knowledge{})
		if d := admission.Decide(admission.NewPod(podAsking([]string{"cpu=1 memory=1Gi"})), node, admission.Policy{}); d.Outcome != admission.Admit {
			t.Errorf("beside %s: %+v", requests, d)
		}
	}
}
