package oracle

import (
	"testing"

	"headroom.internal/headroom/internal/model/numa"
)

// Machines of eight zones cost the model the most, and TestDecisions plays few because the kubelet is slow on them.
func TestOrdinaryPodsSeldomRunOutOfSteps(t *testing.T) {
	const machines, podsEach = 400, 25
	outOfSteps := 0
	for i := range machines {
		d, n := roll(i, func(dice) int { return 8 })
		view := must(numa.FromFacts(newKubelet(n, d.Rand).facts())).With(nil)
		for id := range podsEach {
			if doubt := view.Admit(numa.NewPod(d.pod(n, id))).Doubt; doubt == numa.DoubtSteps || doubt == numa.DoubtComplexity {
				outOfSteps++
			}
		}
	}
	t.Logf("%d of %d pods ran out of steps", outOfSteps, machines*podsEach)
	if outOfSteps*100 > machines*podsEach {
		t.Error("that is more than 1%")
	}
}
