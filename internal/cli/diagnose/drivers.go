package diagnose

import (
	"context"
	"fmt"

	v1 "k8s.io/api/core/v1"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/words"
)

func (q *inquiry) devicesNotPrepared(ctx context.Context, g *group) answer.Finding {
	pod, node := g.pod, g.pod.Spec.NodeName
	f := g.finding("%s. The kubelet admitted %s, so nothing replaces it. It starts once a retry succeeds, and there is one about every minute.",
		g.headline(g.count), pod.Name)
	f.Evidence = append(f.Evidence, "The kubelet said: "+q.DriverFailure(ctx, pod),
		q.waited(pod))
	f.Next = append(f.Next,
		answer.Inspect.Advise("If the error is about the claim's configuration, correct that.", q.Kubectl(pod.Namespace, "describe", "resourceclaims")),
		answer.Inspect.Advise("Otherwise read the log of the driver's pod on that node.",
			q.Kubectl("", "get", "pods", "--all-namespaces", "--field-selector", "spec.nodeName="+node)))
	again := "Deleting the pod lets its controller create it again."
	if q.toChange(ctx, pod).Kind == "Pod" {
		again = "Delete the pod and create it again."
	}
	f.Next = append(f.Next, answer.LeaveFailingDriver.Advise(again+" Headroom's scheduler then keeps it off that node for a while.", q.kubectl("delete", answer.PodRef(pod))))
	return f
}

// heldForDriver explains a pending pod whose only open nodes have stranded pods like it, and is empty for any other.
// The simulator cannot tell that, since lessons live in the scheduler.
func (q *inquiry) heldForDriver(ctx context.Context, pod *v1.Pod, obstacles *answer.Obstacles) string {
	if obstacles == nil || len(obstacles.Open) == 0 || len(pod.Spec.ResourceClaims) == 0 && !asksForDevices(pod) {
		return ""
	}
	open, stranded := obstacles.Open, q.StrandedLike(ctx, pod)
	for _, node := range open {
		if stranded[node] == nil {
			return ""
		}
	}
	example := stranded[open[0]]
	said := q.DriverFailure(ctx, example)
	return fmt.Sprintf("The pod fits only on %s, where a DRA driver fails to prepare devices, so it would not start there. Of %s the kubelet said: %s",
		words.AFew(open), example.Name, said)
}
