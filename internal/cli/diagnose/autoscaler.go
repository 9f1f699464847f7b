package diagnose

import (
	"context"
	"strings"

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
			if f.Obstacles == nil || !f.Obstacles.Tied {
				f.Next = append(f.Next, answer.AddNode.Advise("If another node would help, add it by hand.", ""))
			}
		}
		return
	}
	if f.Obstacles == nil || !f.Obstacles.UnseenByAutoscaler || f.Obstacles.Tied {
		return
	}
	f.Evidence = append(f.Evidence, "A cluster autoscaler will not see this hold, since the pod fits by the stock filters.")
	if len(f.Obstacles.Open) > 0 || f.Obstacles.TooLargeForZones {
		return
	}
	step := "If you need another node, add it by hand, or raise the minimum size of its node group."
	if profile, served := q.Profile(ctx, pod.Spec.SchedulerName); served && profile.Autoscaler == "" {
		step += " Headroom asks for such nodes itself once it is installed with scaleUp.autoscaler set to cluster-autoscaler or karpenter."
	}
	f.Next = append(f.Next, answer.AddNode.Advise(step, ""))
}

// withoutNewNodes takes from a scheduler's message what aboutNewNodes says, or finds to be of no use.
func withoutNewNodes(said string, pod *v1.Pod, obstacles *answer.Obstacles) string {
	if story := scaleup.StoryOf(pod); story.Text != "" {
		said = strings.Replace(said, " "+story.Text, "", 1)
	}
	if obstacles != nil && obstacles.UnseenByAutoscaler {
		said = strings.Replace(said, " "+scaleup.TurnedOff, "", 1)
	}
	return said
}
