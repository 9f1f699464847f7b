package diagnose

import (
	"context"

	v1 "k8s.io/api/core/v1"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/source"
	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/model/message"
	"headroom.internal/headroom/internal/model/refusal"
)

// unmetByRuntime tells whether a pod that has yet to start is on a node that cannot start it. The node may be nil.
func unmetByRuntime(ctx context.Context, c *source.Cluster, pod *v1.Pod, node *v1.Node) (refusal.Refusal, bool) {
	if node == nil || pod.Status.Phase == v1.PodRunning {
		return refusal.Refusal{}, false
	}
	return admission.RuntimeNeedsOf(pod).Unmet(node, c.RuntimeClasses(ctx))
}

func (q *inquiry) runtimeUnsupported(ctx context.Context, g *group) answer.Finding {
	pod := g.pod
	f := g.finding("%s. The kubelet of %s admitted %s, and will try in vain for as long as it is there.", g.headline(g.count), pod.Spec.NodeName, pod.Name)
	if r, unmet := unmetByRuntime(ctx, q.Cluster, pod, q.nodes.Of(ctx, pod)); unmet {
		f.Evidence = append(f.Evidence, message.Refusal(r, pod.Spec.NodeName))
	}
	f.Evidence = append(f.Evidence, q.latestWarning(ctx, pod)...)
	f.Next = append(f.Next,
		answer.Inspect.Advise("See what the node's runtime supports.",
			q.Kubectl("", "get", "node", pod.Spec.NodeName, "-o", "jsonpath={.status.runtimeHandlers}")),
		answer.CreateAgain.Advise("A pod cannot change its node. Have it created again with no nodeName, under Headroom's scheduler, which avoids such nodes.", ""))
	return f
}
