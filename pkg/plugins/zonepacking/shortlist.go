package zonepacking

import (
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	intree "k8s.io/kubernetes/pkg/scheduler/framework/plugins"

	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/model/packing"
	"headroom.internal/headroom/internal/state/stock"
	"headroom.internal/headroom/pkg/plugins/explain"
	"headroom.internal/headroom/pkg/plugins/internal/ranking"
	"headroom.internal/headroom/pkg/plugins/nodeadmission"
	"headroom.internal/headroom/pkg/plugins/quotaheadroom"
	"headroom.internal/headroom/pkg/plugins/rejectionbackoff"
	"headroom.internal/headroom/pkg/plugins/scaleup"
)

// PreFilter hands the framework only the nodes that could win on score, which spares it filtering and scoring the rest.
// One of them has passed the filters. If no node does, the framework looks at them all as usual, since preemption and
// the explanation need every node.
func (p *plugin) PreFilter(ctx context.Context, cycle fwk.CycleState, pod *v1.Pod, nodes []fwk.NodeInfo) (*fwk.PreFilterResult, *fwk.Status) {
	data, err := cycle.Read(ranking.Key)
	if err != nil || p.sampler() == nil || cycle.IsPodGroupSchedulingCycle() {
		return nil, nil
	}
	source, sampler := data.(ranking.Source), p.sampler()
	if !p.suitsShortlist(source.Pod) {
		return nil, nil
	}
	search := packing.NewSearch(p.strategy, source.Pod, sampler.Size(len(nodes)))
	if search == nil || !p.stock.Indifferent(ctx, pod, nodes) {
		return nil, nil
	}
	for node := range sampler.InTurn(nodes) {
		if search.HasRoom(node) && sampler.Selects(ctx, cycle, pod, node) && search.Beats(node, source.Room(node)) && sampler.Passes(ctx, cycle, pod, node) {
			search.Passed(source.Candidate(node))
		}
		if search.Over() {
			break
		}
	}
	best, shortlist := search.Result()
	// The stock filters count the pods that are nominated to a node, and the search did not.
	if best == "" || len(p.handle.NominatedPodsForNode(best)) > 0 {
		return nil, nil
	}
	ranking.MarkShortlisted(cycle)
	return &fwk.PreFilterResult{NodeNames: shortlist}, nil
}

func (*plugin) PreFilterExtensions() fwk.PreFilterExtensions { return nil }

// EventsToRegister names none, because the plugin holds no pod.
func (*plugin) EventsToRegister(context.Context) ([]fwk.ClusterEventWithHint, error) { return nil, nil }

// suitsShortlist leaves out the pods for which a search would only add work.
func (p *plugin) suitsShortlist(prepared *admission.Pod) bool {
	pod := prepared.Object()
	// A pod that has been held before will most likely be held again.
	if _, scheduled := podutil.GetPodCondition(&pod.Status, v1.PodScheduled); scheduled != nil && scheduled.Reason != v1.PodReasonSchedulingGated {
		return false
	}
	return pod.Status.NominatedNodeName == "" && admission.GroupOf(pod) == "" && !namesNodes(pod) && !prefersByOtherPods(pod) &&
		!p.stock.MayHaveClaims(prepared)
}

// namesNodes is true of a DaemonSet's pod, for which NodeAffinity makes a shorter list.
func namesNodes(pod *v1.Pod) bool {
	required := admission.RequiredNodes(pod.Spec.Affinity)
	return required != nil && slices.ContainsFunc(required.NodeSelectorTerms, func(term v1.NodeSelectorTerm) bool { return len(term.MatchFields) > 0 })
}

// prefersByOtherPods tells whether the pod has a preference that depends on where other pods are.
func prefersByOtherPods(pod *v1.Pod) bool {
	if slices.ContainsFunc(pod.Spec.TopologySpreadConstraints, func(c v1.TopologySpreadConstraint) bool { return c.WhenUnsatisfiable == v1.ScheduleAnyway }) {
		return true
	}
	affinity := pod.Spec.Affinity
	return affinity != nil && (affinity.PodAffinity != nil && len(affinity.PodAffinity.PreferredDuringSchedulingIgnoredDuringExecution) > 0 ||
		affinity.PodAntiAffinity != nil && len(affinity.PodAntiAffinity.PreferredDuringSchedulingIgnoredDuringExecution) > 0)
}

func (p *plugin) newSampler() *stock.Sampler {
	profile, ok := p.handle.(framework.Framework)
	if !ok || len(p.handle.Extenders()) > 0 {
		return nil
	}
	enabled, stockPlugins := profile.ListPlugins(), intree.NewInTreeRegistry()
	ours := []string{nodeadmission.Name, rejectionbackoff.Name, quotaheadroom.Name, scaleup.Name, Name}
	foreign := func(plugin config.Plugin) bool {
		return stockPlugins[plugin.Name] == nil && !slices.Contains(ours, plugin.Name)
	}
	preFilters, postFilters := enabled.PreFilter.Enabled, enabled.PostFilter.Enabled
	switch {
	case slices.ContainsFunc(slices.Concat(preFilters, enabled.Filter.Enabled), foreign), preFilters[len(preFilters)-1].Name != Name:
		return nil
	case len(postFilters) == 0 || postFilters[0].Name != explain.Name:
		return nil // Only Explain tries a pod again at once if its shortlist fails.
	case !stock.Outweighs(enabled.Score.Enabled, Name):
		return nil
	}
	return p.stock.NewSampler()
}
