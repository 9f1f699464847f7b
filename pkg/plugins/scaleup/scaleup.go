// Package scaleup is the plugin that gets a held pod a new node from Cluster Autoscaler or Karpenter, and that keeps
// pods off a new node until its NUMA zones are known. It learns which pods are held from the Explain plugin.
package scaleup

import (
	"context"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	fwk "k8s.io/kube-scheduler/framework"

	"headroom.internal/headroom/internal/model/admission"
	model "headroom.internal/headroom/internal/model/scaleup"
	"headroom.internal/headroom/internal/scheduler/cluster"
	"headroom.internal/headroom/internal/scheduler/hold"
	"headroom.internal/headroom/internal/scheduler/scaleup"
	"headroom.internal/headroom/internal/state/nodes"
	configv1 "headroom.internal/headroom/pkg/apis/config/v1"
)

// Name is the plugin's name in a scheduler's configuration.
const Name = "ScaleUp"

const stateKey = "PreFilter" + Name

type plugin struct {
	*hold.Holder
	asker *scaleup.Asker
	// cluster is nil while the plugin is off.
	cluster *cluster.Cluster
}

type state struct {
	awaited map[string]time.Time
	ticket  *hold.Ticket
}

func (s *state) Clone() fwk.StateData { return s }

var (
	_ fwk.PreFilterPlugin   = (*plugin)(nil)
	_ fwk.FilterPlugin      = (*plugin)(nil)
	_ fwk.ReservePlugin     = (*plugin)(nil)
	_ fwk.SignPlugin        = (*plugin)(nil)
	_ fwk.EnqueueExtensions = (*plugin)(nil)
)

// New is the plugin's factory.
func New(ctx context.Context, object runtime.Object, handle fwk.Handle) (fwk.Plugin, error) {
	args, err := hold.ArgsOf[configv1.ScaleUpArgs](object)
	if err != nil {
		return nil, err
	}
	settings, mode := model.SettingsOf(args), configv1.Off
	p := &plugin{asker: scaleup.For(ctx, handle)}
	if settings.On() {
		if p.cluster, err = cluster.For(ctx, handle); err != nil {
			return nil, err
		}
		mode = configv1.Enforce
	}
	if p.Holder, err = hold.New(ctx, handle, Name, mode, false); err != nil {
		return nil, err
	}
	if settings.On() {
		p.cluster.Observe(nodes.Observer{Knowledge: p.Changed})
	}
	return p, p.asker.Serve(ctx, handle, settings)
}

func (*plugin) Name() string { return Name }

func (p *plugin) SignPod(_ context.Context, pod *v1.Pod) ([]fwk.SignFragment, *fwk.Status) {
	if p.cluster == nil {
		return nil, nil
	}
	return []fwk.SignFragment{{Key: "headroom.WaitsForFacts()", Value: model.WaitsForFacts(admission.NewPod(pod))}}, nil
}

func (p *plugin) EventsToRegister(context.Context) ([]fwk.ClusterEventWithHint, error) {
	if p.cluster == nil {
		return nil, nil
	}
	return []fwk.ClusterEventWithHint{p.NodeEvents(fwk.Add | fwk.UpdateNodeCondition | fwk.UpdateNodeLabel)}, nil
}

func (p *plugin) PreFilter(_ context.Context, cycle fwk.CycleState, pod *v1.Pod, infos []fwk.NodeInfo) (*fwk.PreFilterResult, *fwk.Status) {
	if p.asker.Lead(); p.cluster == nil {
		return nil, fwk.NewStatus(fwk.Skip)
	}
	admits, on := p.cluster.AdmissionOf(p.Handle.ProfileName())
	if !on || !admits.Enforces(pod.Namespace) || pod.Spec.NodeName != "" || !model.WaitsForFacts(admission.NewPod(pod)) {
		return p.Skip(pod)
	}
	now := time.Now()
	ticket := p.Enter(pod, now)
	objects := make([]*v1.Node, len(infos))
	for i, info := range infos {
		objects[i] = info.Node()
	}
	awaited := model.Awaited(objects, func(node string) bool { return p.cluster.Reports.Get(node) != admission.Knowledge{} }, now)
	if len(awaited) == 0 {
		return p.Skip(pod)
	}
	ticket.Share(cycle)
	cycle.Write(stateKey, &state{awaited, ticket})
	return nil, nil
}

func (*plugin) PreFilterExtensions() fwk.PreFilterExtensions { return nil }

func (*plugin) Filter(_ context.Context, cycle fwk.CycleState, _ *v1.Pod, info fwk.NodeInfo) *fwk.Status {
	data, err := cycle.Read(stateKey)
	if err != nil {
		return fwk.AsStatus(err)
	}
	s := data.(*state)
	until, awaited := s.awaited[info.Node().Name]
	if !awaited {
		return nil
	}
	s.ticket.Wait(until)
	s.ticket.Hold(info.Node().Name, "ZonesUnreported")
	return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, "node(s) were new and had not reported their NUMA zones yet")
}

func (p *plugin) Reserve(_ context.Context, _ fwk.CycleState, pod *v1.Pod, node string) *fwk.Status {
	if p.cluster != nil {
		p.Leave(pod.UID)
		p.asker.Placed(pod, node)
	}
	return nil
}

// Unreserve has nothing to undo, since the pod's next attempt replaces what Reserve noted.
func (*plugin) Unreserve(context.Context, fwk.CycleState, *v1.Pod, string) {}
