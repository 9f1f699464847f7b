package diagnose

import (
	"cmp"
	"fmt"
	"strings"

	v1 "k8s.io/api/core/v1"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/words"
	"headroom.internal/headroom/internal/model/refusal"
	"headroom.internal/headroom/internal/model/resources"
)

// stuckResize is the condition of a resize that the kubelet has put off, turned down or failed to make.
func stuckResize(pod *v1.Pod) *v1.PodCondition {
	for _, c := range pod.Status.Conditions {
		if c.Status == v1.ConditionTrue && (c.Type == v1.PodResizePending || c.Type == v1.PodResizeInProgress && c.Reason == v1.PodReasonError) {
			return &c
		}
	}
	return nil
}

func (q *inquiry) resizeStuck(g *group) answer.Finding {
	pod, condition := g.pod, stuckResize(g.pod)
	granted, more := resources.Of(pod), resources.Ungranted(pod)
	var sizes []string
	for _, name := range more.Names() {
		sizes = append(sizes, refusal.Need(name, granted[name]+more[name])+" in place of "+refusal.Amount(name, granted[name]))
	}
	wanted, node := cmp.Or(strings.Join(sizes, " and "), "another size"), pod.Spec.NodeName
	var f answer.Finding
	switch g.detail {
	case v1.PodReasonDeferred:
		f = g.finding("The pod runs at its old size. It asks for %s, which must wait until %s has the room.", wanted, node)
		f.Evidence = append(f.Evidence, "Schedulers count the new size already, so they keep new pods off that room.")
		f.Next = append(f.Next, answer.FreeRoomForResize.Advise("Free that much on the node, and the resize is made. This shows who holds the room.", q.Kubectl("", "headroom", "nodes", node, "--pods")))
	case v1.PodReasonInfeasible:
		f = g.finding("The pod runs at its old size. It asks for %s, which the kubelet of %s will never grant.", wanted, node)
	default:
		f = g.finding("The kubelet of %s has granted a resize, and fails to apply it.", node)
	}
	f.Evidence = append(f.Evidence, fmt.Sprintf("For %s the kubelet has said of %s: %s", words.Span(condition.LastTransitionTime.Time, q.Now), pod.Name, condition.Message))
	f.Next = append(f.Next, answer.TakeResizeBack.Advise("To take it back, set the old size again.", q.kubectl("edit", answer.PodRef(pod), "--subresource=resize")),
		answer.CreateAgain.Advise("Or have the pod made anew at the new size.", ""))
	return f
}
