package nodeadmission

import (
	"context"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/model/packing"
	"headroom.internal/headroom/internal/model/refusal"
	"headroom.internal/headroom/internal/scheduler/hold"
	"headroom.internal/headroom/pkg/plugins/internal/ranking"
)

const stateKey = "PreFilter" + Name

type state struct {
	question
	now    time.Time
	ticket *hold.Ticket
	// These are by node, and nearly always none.
	nominees, restarting map[string][]*v1.Pod
}

func (s *state) Clone() fwk.StateData { return new(*s) }

func (p *plugin) PreFilter(ctx context.Context, cycle fwk.CycleState, pod *v1.Pod, nodes []fwk.NodeInfo) (*fwk.PreFilterResult, *fwk.Status) {
	// A pod that has a node is here for a resize, which is no admission.
	if pod.Spec.NodeName != "" {
		return p.Skip(pod)
	}
	if admission.PinnedTo(pod) != "" {
		// The pod was pinned, so only what its kubelet checks may hold it.
		p.stock.IgnoreOthersAntiAffinity(ctx, cycle, pod, nodes)
		if p.Enforces(pod.Namespace) {
			p.stock.IgnoreRequests(ctx, cycle)
		}
	}
	if !p.Enforces(pod.Namespace) {
		return p.Skip(pod)
	}
	p.cluster.WaitUntilReady(ctx)
	prepared, policy := admission.NewPod(pod), p.policy
	cycle.Write(preparedKey, preparedPod{prepared})
	policy.StockFiltersPassed = p.stock.ChecksTheBasics()
	if policy.StockFiltersPassed && !p.anyNodeMayRefuse(prepared) && !p.ranks(prepared) {
		return p.Skip(pod)
	}
	s := p.begin(prepared, policy)
	s.ranked = p.stock.Scores(ranking.Plugin)
	s.nominees, s.restarting = p.cluster.Nominees(), p.cluster.Restarting() // Read after Enter, so that a concurrent change wakes the pod.
	s.ticket.Share(cycle)
	cycle.Write(stateKey, s)
	if p.ranks(prepared) {
		cycle.Write(ranking.Key, ranking.Source{
			Pod:  prepared,
			Room: func(info fwk.NodeInfo) *packing.Room { return p.nodes.get(info, pod).room() },
			Candidate: func(info fwk.NodeInfo) packing.Candidate {
				node := p.nodes.get(info, pod)
				return packing.NewCandidate(info, node.Node, prepared, &node.ask(s.question).fit)
			},
		})
	}
	return nil, nil
}

func (p *plugin) anyNodeMayRefuse(pod *admission.Pod) bool {
	c := p.cluster
	return pod.Particular() || pod.RequestsAlignment() || pod.Aligned() && c.Reports.AnyZones() || c.AnyIrregular() || c.Nominees() != nil || c.Restarting() != nil
}

// ranks tells whether the profile chooses among the pod's nodes by their zones.
func (p *plugin) ranks(pod *admission.Pod) bool {
	return packing.Concerns(pod) && p.cluster.Reports.AnyZones() && p.stock.Scores(ranking.Plugin)
}

func (p *plugin) begin(pod *admission.Pod, policy admission.Policy) *state {
	now := time.Now()
	return &state{question: question{pod: pod, policy: policy, passed: &answer{shape: p.shapes.of(pod, policy)}}, now: now, ticket: p.Enter(pod.Object(), now)}
}

func (p *plugin) PreFilterExtensions() fwk.PreFilterExtensions { return p }

// AddPod counts nothing, because Filter counts the pods of the NodeInfo that it is given.
// A pod that has a node is a victim that preemption is trying to spare. One that has none is a nominee.
func (*plugin) AddPod(_ context.Context, cycle fwk.CycleState, _ *v1.Pod, added fwk.PodInfo, _ fwk.NodeInfo) *fwk.Status {
	if data, err := cycle.Read(stateKey); err == nil && added.GetPod().Spec.NodeName != "" {
		data.(*state).evicting = true
	}
	return nil
}

func (*plugin) RemovePod(_ context.Context, cycle fwk.CycleState, _ *v1.Pod, _ fwk.PodInfo, _ fwk.NodeInfo) *fwk.Status {
	if data, err := cycle.Read(stateKey); err == nil {
		data.(*state).evicting = true
	}
	return nil
}

func (p *plugin) Filter(_ context.Context, cycle fwk.CycleState, _ *v1.Pod, info fwk.NodeInfo) *fwk.Status {
	data, err := cycle.Read(stateKey)
	if err != nil {
		return fwk.AsStatus(err)
	}
	s := data.(*state)
	inGroup := cycle.IsPodGroupSchedulingCycle()
	// Group preemption takes any refusal here for a reason to evict, so it must not meet this one.
	if s.evicting && !inGroup && hold.Waits(cycle) {
		// Explain ends PostFilter before it comes to this, unless the profile has disabled it.
		return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, "node(s) need no eviction, since another node has room")
	}
	given := s.ask(p.nodes.get(info, s.pod.Object())).held
	if given == nil {
		return nil
	}
	if given.decision.Outcome == admission.Wait {
		// A wait ends by itself, so it is no reason to evict one more pod. But room that is kept for a restart will
		// not become free, so preemption must not count on it.
		if s.evicting && given.decision.First().Cause != refusal.Restart || !given.decision.At(s.now).Holds() || inGroup && p.cluster.TriesEviction(s.pod.Object(), info) {
			return nil
		}
		s.ticket.Wait(given.decision.Until)
	}
	s.ticket.Hold(info.Node().Name, given.cause)
	return given.status
}

func (s *state) ask(node *cachedNode) *answer {
	nominees := node.nominees
	if s.nominees != nil {
		nominees = slices.Clip(nominees)
		for _, pod := range s.nominees[node.Object().Name] {
			if !slices.ContainsFunc(node.nominees, func(own *v1.Pod) bool { return own.UID == pod.UID }) {
				nominees = append(nominees, pod)
			}
		}
	}
	if restarting := s.restartingOn(node); len(nominees)+len(restarting) > 0 {
		// This answer is not kept, since it depends on the pod's priority and on pods that are not on the node.
		return s.answerOf(node.WithNominees(nominees).WithRestarting(restarting))
	}
	return node.ask(s.question)
}

func (s *state) restartingOn(node *cachedNode) []*v1.Pod {
	if s.restarting == nil {
		return nil
	}
	return s.restarting[node.Object().Name]
}
