package simulate

import (
	"context"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/model/message"
	"headroom.internal/headroom/internal/model/numa"
	configv1 "headroom.internal/headroom/pkg/apis/config/v1"
)

// Landing is what becomes of a new pod under the scheduler that it names.
type Landing struct {
	// Node is empty if the pod waits.
	Node string
	// Zones has a bit for each NUMA zone that the pod takes from. It is zero if there are none, or they are unknown.
	Zones uint64
	// Rejection says why the kubelet of Node would turn the pod away, which then takes no room.
	Rejection string
	// Sure is false if the model has a doubt about the node's zones, or cannot tell before the node reports again.
	Sure bool
}

// Runs tells whether the pod gets a node that admits it.
func (l Landing) Runs() bool { return l.Node != "" && l.Rejection == "" }

// Land is Place, but for a scheduler that does not know the kubelet's rules it picks the node as that one would.
func (s *Simulator) Land(ctx context.Context, pod *v1.Pod) Landing {
	c := s.begin(ctx, pod)
	accepts := c.admits
	if !c.namesNode() && !s.enforced(pod) {
		accepts, c.byStockScores = c.passesStock, true
	}
	feasible := c.feasible(ctx, accepts)
	if len(feasible) == 0 {
		return Landing{}
	}
	n := s.byName[c.best(ctx, feasible)]
	decision, _ := c.decide(ctx, n)
	if decision.Proven() {
		return Landing{Node: n.Node().Name, Rejection: message.Refusal(decision.Hardest(), n.Node().Name, decision.Refusals...)}
	}
	landing := Landing{Node: n.Node().Name, Sure: decision.Outcome == admission.Admit}
	if zones := decision.Placement.Landing(); zones.Alignment != numa.Unmanaged {
		landing.Zones = zones.Zones
	}
	c.bind(ctx, n)
	return landing
}

// MayBeRejected tells whether the pod's scheduler could choose a node whose kubelet would turn it away. Among nodes
// that score alike, the choice is made by lot.
func (s *Simulator) MayBeRejected(ctx context.Context, pod *v1.Pod) bool {
	if s.enforced(pod) {
		return false
	}
	c := s.begin(ctx, pod)
	return len(c.feasible(ctx, func(ctx context.Context, n *node) bool { return c.passesStock(ctx, n) && !c.admits(ctx, n) })) > 0
}

// Models tells whether the pod's scheduler is Headroom's or the stock one, whose choices are those of the simulator.
func (s *Simulator) Models(pod *v1.Pod) bool {
	return pod.Spec.SchedulerName == v1.DefaultSchedulerName || s.profiles.serve(pod)
}

// serve tells whether Headroom's scheduler places the pod. One that has published nothing is taken to have its defaults.
func (all profiles) serve(pod *v1.Pod) bool {
	_, served := admission.ProfileAmong(all, pod.Spec.SchedulerName)
	return served
}

// enforced tells whether the pod's scheduler keeps it off the nodes that would reject it.
func (s *Simulator) enforced(pod *v1.Pod) bool {
	return s.profiles.serve(pod) && s.profileFor(pod).NodeAdmission == configv1.Enforce
}

// profileFor is the pod's profile, in the mode that its namespace chooses.
func (s *Simulator) profileFor(pod *v1.Pod) admission.Profile {
	if _, asked := s.namespaces[pod.Namespace]; !asked && s.findNamespace != nil {
		s.namespaces[pod.Namespace] = s.findNamespace(pod.Namespace)
	}
	return s.profiles.of(pod).In(s.namespaces[pod.Namespace])
}

func (c *cycle) admits(ctx context.Context, n *node) bool { return c.judge(ctx, n) == nil }

func (c *cycle) passesStock(ctx context.Context, n *node) bool {
	_, status := c.decide(ctx, n)
	return status == nil
}

// feasible returns as many accepted nodes as a scheduler would score.
func (c *cycle) feasible(ctx context.Context, accepts func(context.Context, *node) bool) []fwk.NodeInfo {
	return c.first(ctx, enoughToScore, accepts)
}

func (c *cycle) first(ctx context.Context, enough int, accepts func(context.Context, *node) bool) (feasible []fwk.NodeInfo) {
	for tried := 0; tried < len(c.candidates) && len(feasible) < enough && ctx.Err() == nil; tried++ {
		n := c.candidates[c.cursor%len(c.candidates)]
		c.cursor++
		if accepts(ctx, n) {
			feasible = append(feasible, n.NodeInfo)
		}
	}
	if c.fail(ctx.Err()); c.err != nil {
		return nil
	}
	return feasible
}
