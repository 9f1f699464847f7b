// Package rejectionbackoff is the plugin that keeps a pod off a node whose kubelet has just rejected one like it,
// or whose DRA driver has failed one.
package rejectionbackoff

import (
	"context"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	fwk "k8s.io/kube-scheduler/framework"

	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/model/lessons"
	"headroom.internal/headroom/internal/model/message"
	"headroom.internal/headroom/internal/scheduler/cluster"
	"headroom.internal/headroom/internal/scheduler/hold"
	"headroom.internal/headroom/internal/state/rejections"
	configv1 "headroom.internal/headroom/pkg/apis/config/v1"
)

// Name is the plugin's name in a scheduler's configuration.
const Name = "RejectionBackoff"

type plugin struct {
	*hold.Holder
	// These are nil while the plugin is off.
	cluster     *cluster.Cluster
	memory      *rejections.Memory
	deviceKinds func(*v1.Pod) []lessons.DeviceKind
}

var (
	_ fwk.PreFilterPlugin   = (*plugin)(nil)
	_ fwk.FilterPlugin      = (*plugin)(nil)
	_ fwk.ReservePlugin     = (*plugin)(nil)
	_ fwk.SignPlugin        = (*plugin)(nil)
	_ fwk.EnqueueExtensions = (*plugin)(nil)
)

// New is the plugin's factory.
func New(ctx context.Context, object runtime.Object, handle fwk.Handle) (fwk.Plugin, error) {
	args, err := hold.ArgsOf[configv1.RejectionBackoffArgs](object)
	if err != nil {
		return nil, err
	}
	holder, err := hold.New(ctx, handle, Name, args.Mode, true)
	if err != nil {
		return nil, err
	}
	p := &plugin{Holder: holder}
	if p.Off() {
		return p, nil
	}
	if p.cluster, err = cluster.For(ctx, handle); err != nil {
		return nil, err
	}
	initial, limit := args.Backoff()
	p.startLearning(ctx, lessons.Backoff{Initial: initial, Max: limit})
	return p, nil
}

func (*plugin) Name() string { return Name }

const stateKey = "PreFilter" + Name

type state struct {
	pod    *lessons.Pod
	now    time.Time
	ticket *hold.Ticket
	// evicting is set in preemption's copy of the state, once it has removed a pod.
	evicting bool
}

func (s *state) Clone() fwk.StateData { return new(*s) }

func stateOf(cycle fwk.CycleState) (*state, bool) {
	data, err := cycle.Read(stateKey)
	if err != nil {
		return nil, false
	}
	return data.(*state), true
}

func (p *plugin) PreFilter(ctx context.Context, cycle fwk.CycleState, pod *v1.Pod, _ []fwk.NodeInfo) (*fwk.PreFilterResult, *fwk.Status) {
	if !p.Enforces(pod.Namespace) || pod.Spec.NodeName != "" {
		return p.Skip(pod)
	}
	p.cluster.WaitUntilReady(ctx)
	if p.memory.Len() == 0 {
		return p.Skip(pod)
	}
	s := p.begin(pod)
	s.ticket.Share(cycle)
	cycle.Write(stateKey, s)
	return nil, nil
}

// begin reads the time after Enter, so that a wait which ends in between wakes the pod.
func (p *plugin) begin(pod *v1.Pod) *state {
	ticket := p.Enter(pod, time.Now())
	return &state{pod: lessons.NewPod(pod).WithDevices(p.deviceKinds(pod)), ticket: ticket, now: time.Now()}
}

func (p *plugin) PreFilterExtensions() fwk.PreFilterExtensions { return p }

func (*plugin) AddPod(context.Context, fwk.CycleState, *v1.Pod, fwk.PodInfo, fwk.NodeInfo) *fwk.Status {
	return nil
}

// RemovePod leaves out a group's cycle, whose one state serves every node.
func (*plugin) RemovePod(_ context.Context, cycle fwk.CycleState, _ *v1.Pod, _ fwk.PodInfo, _ fwk.NodeInfo) *fwk.Status {
	if s, ok := stateOf(cycle); ok && !cycle.IsPodGroupSchedulingCycle() {
		s.evicting = true
	}
	return nil
}

func (p *plugin) Filter(_ context.Context, cycle fwk.CycleState, pod *v1.Pod, info fwk.NodeInfo) *fwk.Status {
	s, ok := stateOf(cycle)
	if !ok {
		return nil
	}
	evicting := s.evicting || cycle.IsPodGroupSchedulingCycle() && p.cluster.TriesEviction(pod, info)
	hold, held := p.check(s, info, evicting)
	if !held {
		return nil
	}
	if hold.Brief && !evicting {
		s.ticket.Wait(time.Time{}) // The memory wakes the pod when the hold ends.
	}
	s.ticket.Hold(info.Node().Name, hold.Reason)
	return message.Learnt(hold)
}

func (p *plugin) check(s *state, info fwk.NodeInfo, evicting bool) (hold lessons.Hold, held bool) {
	node := info.Node()
	hold, held = p.memory.Ask(node.Name, func(book *lessons.Book) (lessons.Hold, bool) {
		if hold, held := book.Check(s.pod, occupancy{info}, s.now); held || !evicting {
			return hold, held
		}
		return book.Doubts(s.pod, s.now)
	})
	return hold, held && !admission.Exempt(node)
}

// Reserve asks once more, since a rejection can come in mid-cycle, and makes
// the pod the probe of the lessons that let it through.
func (p *plugin) Reserve(ctx context.Context, cycle fwk.CycleState, pod *v1.Pod, node string) *fwk.Status {
	if p.Off() {
		return nil
	}
	// A group's cycle only tries places out. It reserves again before it binds.
	if p.memory.CatchUp(node); p.memory.Len() == 0 || cycle.IsPodGroupSchedulingCycle() {
		p.Leave(pod.UID)
		return nil
	}
	info, err := p.Handle.SnapshotSharedLister().NodeInfos().Get(node)
	if err != nil {
		return fwk.AsStatus(err)
	}
	s := p.begin(pod)
	// The members of a gang try a node together, since none of them is bound without the others.
	if hold, held := p.check(s, info, false); held && (!hold.Brief || admission.GroupOf(pod) == "") {
		if p.Enforces(pod.Namespace) {
			s.ticket.Hold(node, hold.Reason)
			// Other nodes may do, and only another attempt can tell.
			p.Changed(node)
			return message.Learnt(hold)
		}
		p.Waive(ctx, pod, hold.Reason, message.Hold(hold, node))
	}
	p.Leave(pod.UID)
	p.memory.Place(node, s.pod, occupancy{info})
	return nil
}

func (p *plugin) Unreserve(_ context.Context, _ fwk.CycleState, pod *v1.Pod, node string) {
	if !p.Off() {
		p.memory.Dismiss(node, pod.UID)
	}
}

func (*plugin) SignPod(_ context.Context, pod *v1.Pod) ([]fwk.SignFragment, *fwk.Status) {
	return []fwk.SignFragment{hold.Signature(pod), {Key: "v1.Pod.Namespace", Value: pod.Namespace}}, nil
}

// EventsToRegister leaves the ends of lessons to the memory, which wakes the pods itself.
func (p *plugin) EventsToRegister(context.Context) ([]fwk.ClusterEventWithHint, error) {
	return []fwk.ClusterEventWithHint{
		p.NodeEvents(fwk.Add | fwk.UpdateNodeLabel),
		p.Departures(hold.NodeOf),
		hold.OwnChanges,
	}, nil
}

type occupancy struct{ info fwk.NodeInfo }

func (o occupancy) Requested(name v1.ResourceName) int64 { return message.Requested(o.info, name) }

func (o occupancy) Has(uid types.UID) bool {
	return slices.ContainsFunc(o.info.GetPods(), func(pod fwk.PodInfo) bool { return pod.GetPod().UID == uid })
}
