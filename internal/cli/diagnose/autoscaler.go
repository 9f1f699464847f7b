package diagnose

import (
	"context"

	v1 "k8s.io/api/core/v1"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/model/scaleup"
)

// aboutNewNodes says whether an autoscaler will add a node for a held pod.
func (q *inquiry) aboutNewNodes(ctx context.Context, pod *v1.Pod, f *answer.Finding) {
	if story := scaleup.StoryOf(pod); story.Stage != "" {
		f.NodeRequest = &answer.NodeRequest{Stage: string(story.Stage), Message: story.Text}
		f.Evidence = append(f.Evidence, story.Text)
		switch story.Stage {
		case scaleup.Requested:
			f.Next = append(f.Next, answer.Inspect.Advise("If no node comes, an administrator can read the autoscaler's answer.",
				q.Kubectl(names.ScaleUpNamespace, "events")))
		case scaleup.GaveUp, scaleup.NotRequested, scaleup.Failed:
			f.Next = append(f.Next, answer.AddNode.Advise("If another node would help, add it by hand.", ""))
		}
		return
	}
	if f.Obstacles == nil || !f.Obstacles.UnseenByAutoscaler {
		return
	}
	f.Evidence = append(f.Evidence, "A cluster autoscaler will not see this hold: it runs only the stock filters, by which the pod fits, so it adds no node.")
	if profile, served := q.Profile(ctx, pod.Spec.SchedulerName); len(f.Obstacles.Open) == 0 && !f.Obstacles.TooLargeForZones {
		step := "If you need another node, add it by hand, or raise the minimum size of its node group."
		if served && profile.Autoscaler == "" {
			step += " Headroom asks for such nodes itself once it is installed with scaleUp.autoscaler set to cluster-autoscaler or karpenter."
		}
		f.Next = append(f.Next, answer.AddNode.Advise(step, ""))
	}
}
