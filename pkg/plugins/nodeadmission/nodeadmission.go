package nodeadmission

import (
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	schedutil "k8s.io/kubernetes/pkg/scheduler/util"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/model/numa"
	"headroom.internal/headroom/internal/scheduler/cluster"
	"headroom.internal/headroom/internal/scheduler/handover"
	"headroom.internal/headroom/internal/scheduler/hold"
	"headroom.internal/headroom/internal/state/nodes"
	"headroom.internal/headroom/internal/state/stock"
	configv1 "headroom.internal/headroom/pkg/apis/config/v1"
)

// Name is the plugin's name in a scheduler's configuration.
const Name = "NodeAdmission"

type plugin struct {
	*hold.Holder
	stock *stock.Profile

	// The rest is unset while the plugin is off.
	policy  admission.Policy
	cluster *cluster.Cluster
	nodes   *nodeCache
	shapes  shapes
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
	// The guard hands pods over whatever the mode is. This reads only what the scheduler watches anyway.
	if err := handover.SweepOrphans(ctx, handle); err != nil {
		return nil, err
	}
	p := &plugin{Holder: holder, stock: stock.Of(handle)}
	if p.Off() {
		return p, nil
	}
	if p.cluster, err = cluster.For(ctx, handle); err != nil {
		return nil, err
	}
	ignored := admission.Ignored{Resources: args.IgnoredResources, Groups: args.IgnoredResourceGroups}
	p.policy = admission.Profile{}.Policy(p.stock.BackedByDRA, p.cluster.RuntimeClasses.Handler)
	p.policy.Ignored = func(name v1.ResourceName) bool { return ignored.Has(name) || p.stock.Ignores(name) }
	p.nodes = newNodeCache(p.cluster.Reports.Get)
	p.cluster.SetAdmission(handle.ProfileName(), cluster.Admission{Policy: p.policy, Enforces: p.Enforces})
	p.cluster.Observe(nodes.Observer{Knowledge: p.knowledgeChanged, Pod: p.podChanged, Node: p.nodeChanged, Nominees: p.Changed})
	all := handle.SharedInformerFactory().Core().V1().Nodes().Informer().GetStore()
	if err := p.cluster.RuntimeClasses.OnChange(func() { p.runtimeClassChanged(all.ListKeys()) }); err != nil {
		return nil, err
	}
	return p, nil
}

func (*plugin) Name() string { return Name }

func (p *plugin) SignPod(_ context.Context, pod *v1.Pod) ([]fwk.SignFragment, *fwk.Status) {
	// A batch goes on down the first pod's list of nodes, of which only the best are ranked.
	if !p.Off() && p.cluster.Reports.AnyZones() && p.ranks(admission.NewPod(pod)) {
		return nil, fwk.NewStatus(fwk.Unschedulable, "pods that are placed by NUMA zone are not batched")
	}
	return []fwk.SignFragment{hold.Signature(pod), {Key: names.PolicyAnnotation, Value: numa.RequestedPolicy(pod)}}, nil
}

func (p *plugin) EventsToRegister(context.Context) ([]fwk.ClusterEventWithHint, error) {
	return []fwk.ClusterEventWithHint{
		p.NodeEvents(fwk.Add | fwk.UpdateNodeAllocatable | fwk.UpdateNodeCondition | fwk.UpdateNodeLabel | fwk.UpdateNodeTaint),
		p.Departures(hold.NodeOf),
		hold.OwnChanges,
		{Event: fwk.ClusterEvent{Resource: fwk.TargetPod, ActionType: fwk.Update}, QueueingHintFn: requestChanged},
	}, nil
}

// requestChanged wakes a pod that now asks for another topology policy, or for none.
func requestChanged(_ klog.Logger, _ *v1.Pod, oldObject, newObject any) (fwk.QueueingHint, error) {
	before, after, err := schedutil.As[*v1.Pod](oldObject, newObject)
	if err != nil || numa.RequestedPolicy(before) != numa.RequestedPolicy(after) {
		return fwk.Queue, err
	}
	return fwk.QueueSkip, nil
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
		!equality.Semantic.DeepEqual(before.Status.Features, after.Status.Features),
		!sameHandlers(before.Status.RuntimeHandlers, after.Status.RuntimeHandlers):
		p.Changed(after.Name)
	}
}

// sameHandlers ignores the order, in which some runtimes differ from one report to the next.
func sameHandlers(before, after []v1.NodeRuntimeHandler) bool {
	return len(before) == len(after) && !slices.ContainsFunc(after, func(now v1.NodeRuntimeHandler) bool {
		return !slices.ContainsFunc(before, func(was v1.NodeRuntimeHandler) bool {
			return was.Name == now.Name && equality.Semantic.DeepEqual(was.Features, now.Features)
		})
	})
}

// runtimeClassChanged wakes the pods that any node holds, since a class with another handler may suit that node.
func (p *plugin) runtimeClassChanged(all []string) {
	for _, node := range all {
		p.Changed(node)
	}
}
