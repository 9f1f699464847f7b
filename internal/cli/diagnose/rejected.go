package diagnose

import (
	"context"
	"fmt"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/source"
	"headroom.internal/headroom/internal/cli/words"
	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/model/lessons"
	"headroom.internal/headroom/internal/model/message"
)

func (g *group) addRejection(pod *v1.Pod, r lessons.Rejection) {
	if g.rejections == nil {
		g.rejections = &answer.Rejection{}
	}
	if g.rejections.Add(pod.Spec.NodeName, r, g.count) {
		g.pod = pod
	}
}

func (q *inquiry) rejected(ctx context.Context, g *group) answer.Finding {
	if g.rejections == nil {
		return q.stoppedCleanly(ctx, g)
	}
	all, pod := g.rejections, g.pod
	nodes := words.AFew(slices.Sorted(maps.Keys(all.Nodes)))
	ago := words.Span(all.Last.Time, q.Now)
	var f answer.Finding
	switch {
	case g.cause == answer.RejectedAfterRestart:
		f = g.finding("The kubelet of %s restarted and admitted its pods afresh. It rejected %s that had been running, with %s, %s ago.",
			nodes, words.Count(g.count, "pod"), all.Reason, ago)
		if started := pod.Status.StartTime; started != nil {
			f.Evidence = append(f.Evidence, fmt.Sprintf("%s had been on its node for %s by then.", pod.Name, words.Span(started.Time, all.Last.Time)))
		}
	case all.PerMinute > 0:
		f = g.finding("A storm: the kubelet of %s rejected %d pods with %s in %s, about %.4g a minute; the last was %s ago. "+
			"Each was replaced at once, and the new one met the same fate.",
			nodes, g.count, all.Reason, words.Span(all.First.Time, all.Last.Time), all.PerMinute, ago)
	default:
		f = g.finding("The kubelet of %s rejected %s with %s, %s ago. A rejected pod is never tried again.", nodes, words.Count(g.count, "pod"), all.Reason, ago)
	}
	f.Rejection = all
	f.Evidence = append(f.Evidence, "The kubelet said: "+all.Message)
	if today := q.judgeAgain(ctx, pod); today != "" {
		f.Evidence = append(f.Evidence, today)
	}

	owner := q.toChange(ctx, pod)
	switch {
	case g.cause == answer.RejectedAfterRestart:
		f.Next = append(f.Next, q.restartStep(pod))
	case owner.Kind != "Pod":
		f.Next = append(f.Next, q.stopRejections(ctx, pod)...)
	}
	if owner.Kind == "Pod" {
		f.Next = append(f.Next, answer.CreateAgain.Advise("Nothing owns this pod, so create it again once the cause is gone.", ""))
	}
	if g.cause == answer.RejectedAfterRestart {
		f.Next = append(f.Next, answer.Inspect.Advise("Read its logs before you delete it.", q.kubectl("logs", answer.PodRef(pod), "--all-containers")))
	} else {
		f.Next = append(f.Next, answer.CleanRejected.Advise("List the rejected pods, and add --yes to delete them.", q.Kubectl(pod.Namespace, "headroom", "clean")))
	}
	return f
}

// stoppedCleanly is a rejection of which only an event is left, and that for an hour by default.
func (q *inquiry) stoppedCleanly(ctx context.Context, g *group) answer.Finding {
	pod := g.pod
	f := g.finding("%s shows as Completed, but was meant to keep running. Most likely the kubelet of %s restarted, rejected it and stopped it.",
		pod.Name, pod.Spec.NodeName)
	f.Evidence = append(f.Evidence, "Its restartPolicy is Always, nothing has deleted or evicted it, and its containers exited with 0, which erases a kubelet's reason.")
	f.Evidence = append(f.Evidence, q.latestWarning(ctx, pod)...)
	if today := q.judgeAgain(ctx, pod); today != "" {
		f.Evidence = append(f.Evidence, today)
	}
	f.Next = append(f.Next, q.restartStep(pod))
	return f
}

func (q *inquiry) restartStep(pod *v1.Pod) answer.Advice {
	return answer.Inspect.Advise("Find what the node lost over the restart: a device plugin that was not back yet, a label, or room. "+
		"Draining a node before its kubelet restarts avoids this.", q.Kubectl("", "headroom", "nodes", pod.Spec.NodeName))
}

// judgeAgain says whether the node would reject the pod today, where that can be proven.
func (q *inquiry) judgeAgain(ctx context.Context, pod *v1.Pod) string {
	node := q.nodeWithout(ctx, pod)
	if node == nil {
		return ""
	}
	if decision := admission.Decide(admission.NewPod(pod), node, admission.Policy{}); decision.Proven() {
		return "It would be rejected there now too. " + message.Refusal(decision.First(), pod.Spec.NodeName, decision.Refusals...)
	}
	return ""
}

// nodeWithout is the pod's node with every other pod on it, or nil if that cannot be known.
func (q *inquiry) nodeWithout(ctx context.Context, pod *v1.Pod) *admission.Node {
	census := q.Census(ctx, source.Query{Name: pod.Spec.NodeName, Keep: func(*v1.Pod, *v1.Node) bool { return true }})
	if !census.NodesKnown || !census.PodsKnown || len(census.Nodes) == 0 {
		return nil
	}
	node := census.Nodes[0]
	node.Kept = slices.DeleteFunc(node.Kept, func(other *v1.Pod) bool { return other.UID == pod.UID })
	return node.Admission()
}
