package oracle

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"

	"headroom.internal/headroom/internal/model/numa"
	"headroom.internal/headroom/internal/model/refusal"
	"headroom.internal/headroom/pkg/apis/nodefacts/v1alpha1"
)

// compareOnRequest takes a verdict that a strict kubelet has borne out. The same node under best-effort must give
// that verdict to a pod that asks for the strict policy, unless its kubelet would reject the pod anyway.
func compareOnRequest(facts *v1alpha1.NodeFactsSpec, active []*v1.Pod, pod *v1.Pod, strict numa.Verdict, count tally) error {
	policy := facts.Kubelet.TopologyManagerPolicy
	if policy != "restricted" && policy != "single-numa-node" || strict.Outcome == numa.Unknown {
		return nil
	}
	lenient := *facts
	lenient.Kubelet.TopologyManagerPolicy = "best-effort"
	model, err := numa.FromFacts(&lenient)
	if err != nil {
		return err
	}
	others := slices.DeleteFunc(slices.Clone(active), func(other *v1.Pod) bool { return other == pod })
	view := model.With(others)
	// Where no manager has a hint, best-effort pins memory to all zones, and can reject a pod that a strict policy admits.
	if view.Admit(numa.NewPod(pod)).Outcome == numa.Refused {
		return nil
	}
	verdict := view.Admit(numa.NewPod(pod).Under(policy))
	if verdict.Outcome == numa.Refused && verdict.Refusals[0].Cause == refusal.NotAligned {
		count["requests for alignment that cannot be judged"]++
		return nil
	}
	if count["requests for alignment"]++; verdict.Outcome != strict.Outcome {
		return fmt.Errorf("on request the model says %+v, and under %s %+v", verdict, policy, strict)
	}
	return nil
}
