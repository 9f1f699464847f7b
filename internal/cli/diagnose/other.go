package diagnose

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	v1 "k8s.io/api/core/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/words"
)

func (q *inquiry) notListed(g *group) answer.Finding {
	node := g.pod.Spec.NodeName
	f := g.finding("The pod asks for %s, which its node %s does not list. A kubelet drops such a request and runs the pod without the device.", g.detail, node)
	f.Evidence = append(f.Evidence, fmt.Sprintf("%s is not in the allocatable of %s. "+
		"Either the pod set nodeName and so met no scheduler, or the node has lost the resource since.", g.detail, node))
	f.Next = append(f.Next,
		answer.Inspect.Advise("See which nodes have it, and check its device plugin on "+node+".", q.Kubectl("", "headroom", "nodes")),
		answer.CreateAgain.Advise("Then have the pod created again, with no nodeName: devices are given out only when a pod starts.", ""))
	return f
}

func (q *inquiry) gated(g *group) answer.Finding {
	f := g.finding("No scheduler looks at the pod while it has the scheduling gate %s.", g.detail)
	f.Evidence = append(f.Evidence, q.waited(g.pod))
	f.Next = append(f.Next, answer.LiftGate.Advise("Ask the controller that set the gate, often a job queue, why it has not lifted it.", ""))
	return f
}

func (q *inquiry) failed(g *group) answer.Finding {
	pod := g.pod
	f := g.finding("%s, after a kubelet had admitted %s.", g.headline(g.count), words.Agree(g.count, "it", "them"))
	if message := cmp.Or(pod.Status.Message, disruption(pod)); message != "" {
		f.Evidence = append(f.Evidence, pod.Name+": "+message)
	}
	f.Evidence = append(f.Evidence, exits(pod)...)
	f.Next = append(f.Next, answer.Inspect.Advise("Read its logs.", q.kubectl("logs", answer.PodRef(pod), "--all-containers")))
	return f
}

func (q *inquiry) notReady(ctx context.Context, g *group) answer.Finding {
	pod := g.pod
	if g.detail == terminating {
		return g.finding("%s shutting down, and not overdue.", words.Count(g.count, "pod")+words.Agree(g.count, " is", " are"))
	}
	f := g.finding("%s. %s has a node, %s, so placement is not the cause.", g.headline(g.count), pod.Name, pod.Spec.NodeName)
	next := answer.Inspect.Advise("Read its events.", q.kubectl("describe", answer.PodRef(pod)))
	if status := firstWaiting(pod); status != nil {
		waiting := status.State.Waiting
		f.Evidence = append(f.Evidence, strings.TrimSuffix(fmt.Sprintf("Container %s is waiting: %s: %s", status.Name, waiting.Reason, waiting.Message), ": "))
		if status.RestartCount > 0 {
			next = answer.Inspect.Advise("Read the logs of its last run.", q.kubectl("logs", answer.PodRef(pod), "-c", status.Name, "--previous"))
		}
	} else if ready := podutil.GetPodReadyCondition(pod.Status); ready == nil {
		f.Evidence = append(f.Evidence, "Its kubelet has not reported on it yet.")
	} else if ready.Message != "" {
		f.Evidence = append(f.Evidence, "Its kubelet says: "+ready.Message)
	}
	f.Evidence = append(f.Evidence, exits(pod)...)
	f.Evidence = append(f.Evidence, q.latestWarning(ctx, pod)...)
	f.Next = append(f.Next, next)
	return f
}

func exits(pod *v1.Pod) (evidence []string) {
	for _, status := range statuses(pod) {
		if end := cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated); end != nil && end.ExitCode != 0 {
			evidence = append(evidence, fmt.Sprintf("Container %s last exited with code %d (%s).", status.Name, end.ExitCode, end.Reason))
		}
	}
	return evidence
}
