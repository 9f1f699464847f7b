package evict

import (
	"fmt"
	"strings"

	v1 "k8s.io/api/core/v1"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/source"
	"headroom.internal/headroom/internal/cli/words"
	"headroom.internal/headroom/internal/simulate"
)

// moveLabel picks out one pod for "kubectl drain", the only command of kubectl that honours disruption budgets.
// Its value is the pod's UID, so that a label which was left behind selects nothing else.
const moveLabel = names.Group + "/move"

// steps carry a plan out.
func steps(c *source.Cluster, plan *simulate.Plan) (steps []answer.Step) {
	var leaving []*v1.Pod
	for i, move := range plan.Moves {
		pod, mark := move.Pod, moveLabel+"="+string(move.Pod.UID)
		drain := []string{"drain", plan.Node, "--pod-selector=" + mark}
		if hasEmptyDir(pod) {
			drain = append(drain, "--delete-emptydir-data")
		}
		text := "Evict it, and no other pod."
		if i == 0 {
			text += " This cordons " + plan.Node + ", so that no new pod takes the room."
		}
		steps = append(steps,
			answer.Step{Text: fmt.Sprintf("Mark %s.", pod.Name), Command: c.Kubectl(pod.Namespace, "label", "pod/"+pod.Name, mark)},
			answer.Step{Text: text, Risk: risk(move, plan.Node), Command: c.Kubectl("", drain...)})
		if move.To.Node != plan.Node {
			leaving = append(leaving, pod)
		}
	}
	if len(leaving) > 0 {
		steps = append(steps, waitFor(c, leaving))
	}
	return append(steps, answer.Step{Text: "Lift the cordon, and the pod runs.", Command: c.Kubectl("", "uncordon", plan.Node),
		Risk: "Any other pod that waits may take the room first."})
}

func risk(move simulate.Move, node string) string {
	var risks []string
	if runsToCompletion(move.Pod) {
		risks = append(risks, "Its work starts over.")
	}
	if hasEmptyDir(move.Pod) {
		risks = append(risks, "The data in its emptyDir volumes is lost.")
	}
	if move.To.Node == node {
		risks = append(risks, "Its replacement has no node until the cordon is lifted.")
		if simulate.MayPreempt(move.Pod) {
			risks = append(risks, "Meanwhile it may preempt pods of lower priority.")
		}
	}
	return strings.Join(risks, " ")
}

func waitFor(c *source.Cluster, leaving []*v1.Pod) answer.Step {
	namespace, get := leaving[0].Namespace, []string{"get", "pods", "-o", "wide"}
	var replaced []string
	for _, pod := range leaving {
		if replaced = append(replaced, pod.Name); pod.Namespace != namespace && namespace != "" {
			namespace, get = "", append(get, "--all-namespaces")
		}
	}
	return answer.Step{Command: c.Kubectl(namespace, get...), Text: fmt.Sprintf("Wait until the %s of %s %s a node.",
		words.Agree(len(leaving), "replacement", "replacements"), strings.Join(replaced, ", "), words.Agree(len(leaving), "has", "have"))}
}
