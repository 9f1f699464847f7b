package simulate

import (
	"cmp"
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/model/message"
	"headroom.internal/headroom/internal/model/packing"
	"headroom.internal/headroom/internal/model/refusal"
	configv1 "headroom.internal/headroom/pkg/apis/config/v1"
)

// enoughToScore is how many feasible nodes end the search, as in a real scheduler's smallest sample.
const enoughToScore = 100

// cycle is one attempt to place one pod.
type cycle struct {
	*Simulator
	pod *admission.Pod
	// policy is empty for a pod that names its node.
	policy   admission.Policy
	likeness likeness
	state    fwk.CycleState
	// blocked is set when the pod is refused before any node is looked at.
	blocked *fwk.Status
	// candidates are the nodes that the pod does not rule out by name.
	candidates []*node
	// byStockScores is set for a pod whose scheduler is known not to rank nodes by their zones.
	byStockScores bool
}

// begin starts a cycle, which ends the one before.
func (s *Simulator) begin(ctx context.Context, pod *v1.Pod) *cycle {
	c := &cycle{Simulator: s, pod: admission.NewPod(pod), state: framework.NewCycleState(), candidates: s.nodes}
	s.judged += judgementsPerCycle
	if c.namesNode() {
		c.only(pod.Spec.NodeName)
		return c
	}
	s.nominator.current = pod
	c.policy = s.profiles.of(pod).Policy(s.stock.BackedByDRA, s.runtimeHandler)
	c.policy.StockFiltersPassed = true
	c.likeness = likenessOf(c.pod, c.policy)

	result, status, _ := s.framework.RunPreFilterPlugins(ctx, c.state, pod)
	switch {
	case !status.IsSuccess():
		c.blocked = status
		return c
	case !result.AllNodes():
		c.only(result.NodeNames.UnsortedList()...)
	}
	if s.unread.Volumes {
		c.keepToVolumes()
	}
	if admission.PinnedTo(pod) != "" {
		s.stock.IgnoreOthersAntiAffinity(ctx, c.state, pod, s.infos())
		if s.profiles.of(pod).NodeAdmission == configv1.Enforce {
			s.stock.IgnoreRequests(ctx, c.state)
		}
	}
	return c
}

// namesNode tells whether the pod sets nodeName, so that only the kubelet judges it.
func (c *cycle) namesNode() bool { return c.pod.Object().Spec.NodeName != "" }

func (c *cycle) only(names ...string) {
	c.candidates = nil
	for _, name := range slices.Sorted(slices.Values(names)) {
		if n := c.byName[name]; n != nil {
			c.candidates = append(c.candidates, n)
		}
	}
}

// decide returns the status of a stock filter that refuses the node, or else the decision.
func (c *cycle) decide(ctx context.Context, n *node) (admission.Decision, *fwk.Status) {
	c.judged++
	status := c.blocked
	if status == nil && !c.namesNode() {
		status = c.framework.RunFilterPluginsWithNominatedPods(ctx, c.state, c.pod.Object(), n.NodeInfo)
	}
	if !status.IsSuccess() {
		return admission.Decision{Outcome: admission.Refuse}, status
	}
	return n.decide(c.pod, c.policy, c.likeness), nil
}

// judge is nil for a node that would run the pod. One that only has to wait for those ahead of it does run.
func (c *cycle) judge(ctx context.Context, n *node) *fwk.Status {
	decision, status := c.decide(ctx, n)
	if c.namesNode() && admission.Exempt(n.Node()) {
		// Nothing else would count this pod's room, and the label does not give the node more.
		if refusals := n.kubelet().Fit(c.pod, c.policy); len(refusals) > 0 {
			decision = admission.Decision{Outcome: admission.Refuse, Refusals: refusals}
		}
	}
	if c.namesNode() && decision.Outcome != admission.Refuse {
		// The guard lets such a pod through, but it does not run.
		if r, unmet := admission.RuntimeNeedsOf(c.pod.Object()).Unmet(n.Node(), c.runtimeHandler); unmet {
			decision = admission.Decision{Outcome: admission.Refuse, Refusals: []refusal.Refusal{r}}
		}
	}
	if status != nil || decision.Outcome != admission.Refuse {
		return status
	}
	return message.Held(decision).WithPlugin(KubeletFilter)
}

// Decide is the answer of one node, as the scheduler gives it or, for a pod that names its node, the guard. A node
// that a stock filter refuses has no Refusals, and one that does not exist is Unknown.
// Only tests call it, to compare the simulator with the other programs.
func (s *Simulator) Decide(ctx context.Context, pod *v1.Pod, node string) admission.Decision {
	n := s.byName[node]
	if n == nil {
		return admission.Decision{Outcome: admission.Unknown}
	}
	c := s.begin(ctx, pod)
	if !slices.Contains(c.candidates, n) {
		return admission.Decision{Outcome: admission.Refuse}
	}
	decision, _ := c.decide(ctx, n)
	return decision
}

// Place puts a pod where the scheduler would, and returns the node's name, or nothing if no node takes it.
func (s *Simulator) Place(ctx context.Context, pod *v1.Pod) string {
	c := s.begin(ctx, pod)
	feasible := c.feasible(ctx, c.admits)
	if len(feasible) == 0 {
		return ""
	}
	name := c.best(ctx, feasible)
	c.bind(ctx, s.byName[name])
	return name
}

// PlaceAnywhere is Place without the scores, which are nearly all of its cost. The nodes take turns.
func (s *Simulator) PlaceAnywhere(ctx context.Context, pod *v1.Pod) string {
	c := s.begin(ctx, pod)
	feasible := c.first(ctx, 1, c.admits)
	if len(feasible) == 0 {
		return ""
	}
	name := feasible[0].Node().Name
	c.bind(ctx, s.byName[name])
	return name
}

// best breaks ties by name, where a real scheduler draws lots.
func (c *cycle) best(ctx context.Context, feasible []fwk.NodeInfo) string {
	if len(feasible) == 1 {
		return feasible[0].Node().Name
	}
	c.fail(c.framework.RunPreScorePlugins(ctx, c.state, c.pod.Object(), feasible).AsError())
	scores, status := c.framework.RunScorePlugins(ctx, c.state, c.pod.Object(), feasible)
	if !status.IsSuccess() {
		c.fail(status.AsError())
		return feasible[0].Node().Name
	}
	packed := c.bestByZones(ctx, feasible)
	for i := range scores {
		if packed.Has(scores[i].Name) {
			scores[i].TotalScore += packing.Weight * fwk.MaxScore
		}
	}
	return slices.MinFunc(scores, func(a, b fwk.NodePluginScores) int {
		return cmp.Or(cmp.Compare(b.TotalScore, a.TotalScore), cmp.Compare(a.Name, b.Name))
	}).Name
}

// askKubelet is the kubelet's whole answer, with the checks that the stock filters also make.
func (c *cycle) askKubelet(n *node) admission.Decision {
	policy := c.policy
	policy.StockFiltersPassed = false
	return admission.Decide(c.pod, n.kubelet(), policy)
}
