package stock

import (
	"context"
	"iter"
	"slices"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
	"k8s.io/utils/ptr"

	"headroom.internal/headroom/internal/model/admission"
)

// Sampler has the scheduler's own steps for finding the nodes to score, for use while a cycle is still in PreFilter.
// Only the scheduling cycle may use it.
type Sampler struct {
	profile framework.Framework
	filters []fwk.FilterPlugin
	// affinity and taints are among the filters, or nil.
	affinity, taints fwk.FilterPlugin
	last             int
}

// NewSampler returns nil for a handle that does not tell its plugins.
func (p *Profile) NewSampler() *Sampler {
	profile, ok := p.handle.(framework.Framework)
	if !ok {
		return nil
	}
	s := &Sampler{profile: profile, affinity: p.filters()[names.NodeAffinity], taints: p.filters()[names.TaintToleration]}
	for _, enabled := range profile.ListPlugins().Filter.Enabled {
		filter := p.filters()[enabled.Name]
		if filter == nil {
			return nil
		}
		s.filters = append(s.filters, filter)
	}
	return s
}

// InTurn goes round the nodes, from where the last search ended.
func (s *Sampler) InTurn(nodes []fwk.NodeInfo) iter.Seq[fwk.NodeInfo] {
	return func(yield func(fwk.NodeInfo) bool) {
		for range nodes {
			if s.last = (s.last + 1) % len(nodes); !yield(nodes[s.last]) {
				return
			}
		}
	}
}

// Selects tells whether a node is of the pod's pool, by its labels and taints. It is quick for a pod and a node that have none.
func (s *Sampler) Selects(ctx context.Context, cycle fwk.CycleState, pod *v1.Pod, node fwk.NodeInfo) bool {
	rejects := func(f fwk.FilterPlugin) bool { return f != nil && f.Filter(ctx, cycle, pod, node).IsRejected() }
	selective := len(pod.Spec.NodeSelector) > 0 || pod.Spec.Affinity != nil
	return !(selective && rejects(s.affinity)) && !(len(node.Node().Spec.Taints) > 0 && rejects(s.taints))
}

// Passes tells whether a node passes the profile's filters, with no account of nominated pods. Call it after all other
// PreFilter plugins, and for no pod with DRA devices.
func (s *Sampler) Passes(ctx context.Context, cycle fwk.CycleState, pod *v1.Pod, node fwk.NodeInfo) bool {
	return !slices.ContainsFunc(s.filters, func(f fwk.FilterPlugin) bool {
		// The framework has yet to tell which plugins skip the pod. These two must not be asked then, and the others
		// pass the node or give an error for want of their state.
		if f.Name() == names.DynamicResources || f.Name() == names.VolumeBinding && !admission.Provisions(pod) {
			return false
		}
		return f.Filter(ctx, cycle, pod, node).IsRejected()
	})
}

// Size is how many feasible nodes the scheduler looks for. Upstream does not export this rule.
func (s *Sampler) Size(nodes int) int {
	const fewestNodes, leastPercentage = 100, 5
	percentage := int(ptr.Deref(s.profile.PercentageOfNodesToScore(), 0))
	if percentage == 0 {
		percentage = max(leastPercentage, 50-nodes/125)
	}
	return max(fewestNodes, nodes*percentage/100)
}
