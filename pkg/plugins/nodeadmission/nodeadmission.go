// Package nodeadmission is the plugin that keeps a pod off the nodes whose kubelet is known to reject it.
package nodeadmission

import (
	"context"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/runtime"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/features"

	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/model/message"
	"headroom.internal/headroom/internal/scheduler/hold"
	"headroom.internal/headroom/internal/scheduler/metrics"
	"headroom.internal/headroom/internal/state/nodes"
	configv1 "headroom.internal/headroom/pkg/apis/config/v1"
)

// Name is the plugin's name in a scheduler's configuration.
const Name = "NodeAdmission"

type plugin struct {
	*hold.Holder
	options admission.Options
	nodes   *nodeCache
	shapes  shapeNumbers
}

var (
	_ fwk.PreFilterPlugin   = (*plugin)(nil)
	_ fwk.FilterPlugin      = (*plugin)(nil)
	_ fwk.ReservePlugin     = (*plugin)(nil)
	_ fwk.BindPlugin        = (*plugin)(nil)
	_ fwk.SignPlugin        = (*plugin)(nil)
	_ fwk.EnqueueExtensions = (*plugin)(nil)
)

// New is the plugin's factory. In the bind extension point it must come before DefaultBinder.
func New(ctx context.Context, object runtime.Object, handle fwk.Handle) (fwk.Plugin, error) {
	args, err := hold.ArgsOf[configv1.NodeAdmissionArgs](object)
	if err != nil {
		return nil, err
	}
	holder, err := hold.New(ctx, handle, Name, args.Mode, true)
	if err != nil {
		return nil, err
	}
	p := &plugin{Holder: holder, options: optionsOf(args, handle), nodes: newNodeCache(holder.Cluster.Reports.Get)}
	if p.Enforces() {
		p.Cluster.Enforce(handle.ProfileName())
		p.Cluster.Observe(nodes.Observer{Knowledge: p.knowledgeChanged, Pod: p.podChanged, Node: p.nodeChanged, Nominees: p.Changed})
	}
	return p, nil
}

func optionsOf(args *configv1.NodeAdmissionArgs, handle fwk.Handle) admission.Options {
	return admission.Options{
		Ignored: func(name v1.ResourceName) bool {
			group, _, _ := strings.Cut(string(name), "/")
			return slices.Contains(args.IgnoredResources, string(name)) || slices.Contains(args.IgnoredResourceGroups, group)
		},
		BackedByDRA: func(name v1.ResourceName) bool {
			return utilfeature.DefaultFeatureGate.Enabled(features.DRAExtendedResource) && handle.SharedDRAManager() != nil &&
				handle.SharedDRAManager().DeviceClassResolver().GetDeviceClass(name) != nil
		},
	}
}

func (*plugin) Name() string { return Name }

const stateKey = "PreFilter" + Name

type state struct {
	pod    *admission.Pod
	passed *answer
	ticket *hold.Ticket
	// nominees are by node, and nearly always none.
	nominees map[string][]*v1.Pod
}

func (s *state) Clone() fwk.StateData { return s }

func (p *plugin) PreFilter(ctx context.Context, cycle fwk.CycleState, pod *v1.Pod, _ []fwk.NodeInfo) (*fwk.PreFilterResult, *fwk.Status) {
	// A pod that has a node is here for a resize, which is no admission.
	if !p.Enforces() || pod.Spec.NodeName != "" {
		return p.Skip(pod)
	}
	p.Cluster.WaitUntilReady(ctx)
	prepared := admission.NewPod(pod, p.options)
	if !p.anyNodeMayRefuse(prepared) {
		return p.Skip(pod)
	}
	s := p.begin(prepared, time.Now())
	s.nominees = p.Cluster.Nominees(pod) // Read with the ticket in hand, so that no change is lost.
	cycle.Write(stateKey, s)
	return nil, nil
}

func (p *plugin) anyNodeMayRefuse(pod *admission.Pod) bool {
	c := p.Cluster
	return pod.Particular() || pod.Aligned() && c.Reports.AnyZones() || c.Reports.HidesPods() || c.AnyTroubled() || c.Nominees(pod.Object()) != nil
}

func (p *plugin) begin(pod *admission.Pod, now time.Time) *state {
	return &state{pod: pod, passed: &answer{shape: p.shapes.of(pod)}, ticket: p.Enter(pod.Object(), now)}
}

// PreFilterExtensions is nil because Filter counts the pods of the NodeInfo that it is given.
func (*plugin) PreFilterExtensions() fwk.PreFilterExtensions { return nil }

func (p *plugin) Filter(_ context.Context, cycle fwk.CycleState, _ *v1.Pod, info fwk.NodeInfo) *fwk.Status {
	data, err := cycle.Read(stateKey)
	if err != nil {
		return fwk.AsStatus(err)
	}
	s := data.(*state)
	node := p.nodes.get(info, s.pod.Object().Spec.SchedulingGroup != nil)
	given := node.ask(s.pod, s.passed)
	if given.status == nil && s.nominees != nil {
		given = node.yield(s.pod, s.nominees[info.Node().Name], s.passed)
	}
	if given.status != nil {
		s.ticket.Hold(info.Node().Name, given.cause)
	}
	return given.status
}

func (p *plugin) Reserve(_ context.Context, _ fwk.CycleState, pod *v1.Pod, _ string) *fwk.Status {
	p.Leave(pod.UID)
	return nil
}

func (p *plugin) Unreserve(_ context.Context, _ fwk.CycleState, pod *v1.Pod, _ string) {
	p.Cluster.Release(pod)
}

// Bind takes a last look and leaves the binding to the next plugin. In PreBind, that look would cost a status write.
func (p *plugin) Bind(ctx context.Context, _ fwk.CycleState, pod *v1.Pod, node string) *fwk.Status {
	if p.Off() {
		return fwk.NewStatus(fwk.Skip)
	}
	verdict := p.Cluster.Claim(admission.NewPod(pod, p.options))
	switch r := verdict.Refusal; {
	case verdict.Refused && p.Enforces():
		metrics.BindRefusals.WithLabelValues(r.Reason).Inc()
		text := message.Sentences{"Node " + node + " changed just before the bind.", message.Refusal(r, node)}
		return fwk.NewStatus(fwk.Unschedulable, text.Within(hold.EventLimit))
	case verdict.Refused:
		p.Waive(ctx, pod, string(r.Cause), message.Refusal(r, node))
	case verdict.Doubt != "":
		metrics.UnknownVerdicts.WithLabelValues(verdict.Doubt).Inc()
	}
	return fwk.NewStatus(fwk.Skip)
}

func (*plugin) SignPod(_ context.Context, pod *v1.Pod) ([]fwk.SignFragment, *fwk.Status) {
	return []fwk.SignFragment{hold.Signature(pod)}, nil
}

func (p *plugin) EventsToRegister(context.Context) ([]fwk.ClusterEventWithHint, error) {
	return []fwk.ClusterEventWithHint{
		p.NodeEvents(fwk.Add | fwk.UpdateNodeAllocatable | fwk.UpdateNodeCondition | fwk.UpdateNodeLabel),
		p.Departures(hold.NodeOf),
		hold.OwnChanges,
	}, nil
}

func (p *plugin) knowledgeChanged(node string) {
	p.nodes.forget(node)
	p.Changed(node)
}

// podChanged covers what the queue has no event for: a pod that starts is no longer in flight.
func (p *plugin) podChanged(before, after *v1.Pod) {
	if before == nil || before.Spec.NodeName == "" {
		return
	}
	p.nodes.forget(before.Spec.NodeName)
	if after != nil && before.Status.StartTime == nil && after.Status.StartTime != nil {
		p.Changed(after.Spec.NodeName)
	}
}

// nodeChanged covers the parts of a Node's status that the queue has no event for.
func (p *plugin) nodeChanged(before, after *v1.Node) {
	switch {
	case before == nil:
	case after == nil:
		p.nodes.forget(before.Name)
	case !equality.Semantic.DeepEqual(before.Status.NodeInfo, after.Status.NodeInfo),
		!equality.Semantic.DeepEqual(before.Status.Features, after.Status.Features):
		p.Changed(after.Name)
	}
}
