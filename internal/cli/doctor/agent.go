package doctor

import (
	"context"
	"fmt"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/installed"
	"headroom.internal/headroom/internal/cli/source"
	"headroom.internal/headroom/internal/cli/words"
	"headroom.internal/headroom/pkg/apis/nodefacts/v1alpha1"
)

// startingTime is how long a new agent's pod may go without facts.
const startingTime = time.Minute

// What Headroom cannot foresee on a node that has no facts.
const (
	blindWithAPI = "NUMA alignment, static pods that have no mirror, hugepages that the host has taken, allowed sysctls and AppArmor. " +
		"The scheduler learns of each from a first rejection."
	blindWithTopology = "which pod holds what in each zone, static pods that have no mirror, allowed sysctls and AppArmor. " +
		"Only what the exporter's sums prove is refused."
)

// agent must follow the nodes, whose facts are the proof that it works. A Ready pod is none.
func (e *examination) agent(ctx context.Context, nodes []answer.NodeKnowledge, nodesKnown bool) answer.Part {
	const part = installed.Agent
	p, states := e.programs[part], map[answer.ReportState]int{}
	for _, node := range nodes {
		states[node.Facts.State]++
	}
	if p.workload != nil {
		e.checkPods(part)
		e.checkPolicy(ctx, part, "one node's agent may write the facts of all")
		if _, err := e.Metadata().Resource(v1alpha1.NodeFactsResource).List(ctx, metav1.ListOptions{Limit: 1}); apierrors.IsNotFound(err) {
			e.fault(part, answer.ProblemObjectMissing, "The CRD "+installed.FactsCRD+" is missing, so no agent can publish.", reapply)
		}
	}
	switch live := states[answer.ReportLive]; {
	case p.workload == nil && p.workloadKnown && live == 0:
		return e.part(part, answer.NotInstalled, "optional; without it, a node's first rejection may not be foreseen")
	case !nodesKnown || states[answer.ReportUnknown] > 0 || !p.workloadKnown && live == 0:
		return e.part(part, answer.HealthUnknown, "its DaemonSet, the nodes or their facts may not be read")
	default:
		return e.part(part, answer.Healthy, fmt.Sprintf("vouches for %d of %s", live, words.Count(len(nodes), "node")))
	}
}

// whyNoFacts explains a node that has no facts which count.
func (e *examination) whyNoFacts(node *v1.Node, facts answer.ReportState) answer.Problem {
	p := e.programs[installed.Agent]
	pod, hasPod := p.pods[node.Name]
	note := func(cause answer.ProblemCause, summary, step string) answer.Problem {
		return answer.Problem{Cause: cause, Summary: summary, Steps: []answer.Step{{Text: step}}}
	}
	fault := func(cause answer.ProblemCause, summary string, steps ...answer.Step) answer.Problem {
		return answer.Problem{Cause: cause, Fault: true, Part: string(installed.Agent), Summary: summary, Steps: steps}
	}
	state, _ := source.State(node)
	switch os := node.Status.NodeInfo.OperatingSystem; {
	case os != "" && os != string(v1.Linux):
		return answer.Problem{Cause: answer.ProblemUnsupportedNode, Summary: "The agent runs only on Linux."}
	case kubeletMinor(node) < oldestKubelet:
		return note(answer.ProblemUnsupportedNode, fmt.Sprintf("The agent needs a kubelet of 1.%d or later.", oldestKubelet), "Upgrade the kubelet.")
	case state != answer.NodeReady:
		return note(answer.ProblemNodeDown, "The node is not Ready, so no agent can read it.", "Bring the node back, or delete it.")
	case !hasPod && p.workload == nil && p.workloadKnown:
		return note(answer.ProblemNoAgent, "The agent is not installed.", "Install it with the chart's agent.enabled=true, or the kustomize component agent.")
	case !hasPod && (p.podsKnown || facts == answer.ReportAbsent):
		return note(answer.ProblemNoAgent, "No pod of the agent is seen on the node.", "If it should have one, check the agent's nodeSelector, affinity and tolerations.")
	case !hasPod:
		return fault(answer.ProblemAgentNotVouching, "The agent's Lease has ended, so its last facts no longer count.",
			answer.Step{Text: "Read the log of the agent's pod on the node."})
	case e.Now.Sub(pod.created) < startingTime:
		return note(answer.ProblemAgentStarting, "The agent's pod is less than a minute old.", "Look again in a minute.")
	case pod.obstacle != "":
		return fault(answer.ProblemAgentNotRunning, "The agent's pod is not running: "+pod.obstacle+".",
			answer.Step{Text: "See why.", Command: e.Kubectl(pod.namespace, "headroom", "why", pod.name)})
	}
	return fault(answer.ProblemAgentNotVouching, "The agent runs, but cannot read its node or cannot publish.",
		answer.Step{Text: "Its log names the cause.", Command: e.Kubectl(pod.namespace, "logs", pod.name, "-c", "agent")},
		answer.Step{Text: "For a missing file or socket, set the chart's agent.kubeletRootDir. For a 404 from /configz, set agent.kubeletSettings=process."})
}
