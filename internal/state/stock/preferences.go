package stock

import (
	"context"
	"math"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"headroom.internal/headroom/internal/model/packing"
	configv1 "headroom.internal/headroom/pkg/apis/config/v1"
)

// BestByZones is packing.Choose, with the preferences that the profile's stock scores know. Call it after all PreScore
// plugins have run.
func (p *Profile) BestByZones(ctx context.Context, cycle fwk.CycleState, pod *v1.Pod, strategy configv1.Strategy, candidates []packing.Candidate) (sets.Set[string], error) {
	cluster, err := p.handle.SnapshotSharedLister().NodeInfos().List()
	if err != nil {
		return nil, err
	}
	var status *fwk.Status
	best := packing.Choose(strategy, candidates, func(among []packing.Candidate) []packing.Candidate {
		among, status = p.preferred(ctx, cycle, pod, among)
		return among
	}, cluster)
	return best, status.AsError()
}

// preferred keeps the candidates that best suit the wishes of users: their preferred affinities, spread constraints,
// PreferNoSchedule taints and ranked device requests.
func (p *Profile) preferred(ctx context.Context, cycle fwk.CycleState, pod *v1.Pod, candidates []packing.Candidate) ([]packing.Candidate, *fwk.Status) {
	wishes := sets.New(names.NodeAffinity, names.InterPodAffinity)
	// Without constraints of its own a pod is spread by the scheduler's defaults, which no user asked for.
	if len(pod.Spec.TopologySpreadConstraints) > 0 {
		wishes.Insert(names.PodTopologySpread)
	}
	// These two score every pod, so they are asked only if they can have something to say.
	if slices.ContainsFunc(candidates, packing.Candidate.Discouraged) {
		wishes.Insert(names.TaintToleration)
	}
	if len(pod.Spec.ResourceClaims) > 0 {
		wishes.Insert(names.DynamicResources)
	}
	if wishes = wishes.Intersection(p.scorers()).Difference(cycle.GetSkipScorePlugins()); len(wishes) == 0 {
		return candidates, nil
	}
	nodes := make([]fwk.NodeInfo, len(candidates))
	for i, c := range candidates {
		nodes[i] = c.Node
	}
	only := cycle.Clone()
	only.SetSkipScorePlugins(p.scorers().Difference(wishes))
	scores, status := p.handle.RunScorePlugins(ctx, only, pod, nodes)
	if !status.IsSuccess() {
		return nil, status
	}
	best := int64(math.MinInt64)
	for _, score := range scores {
		best = max(best, score.TotalScore)
	}
	var preferred []packing.Candidate
	for i, score := range scores {
		if score.TotalScore == best {
			preferred = append(preferred, candidates[i])
		}
	}
	return preferred, nil
}

// wishScorers are the stock scores that can stand for a user's wish, apart from a pod's own spread constraints.
var wishScorers = sets.New(names.NodeAffinity, names.InterPodAffinity, names.TaintToleration, names.DynamicResources)

// Indifferent tells whether no affinity, of the pod or of another, makes it prefer some nodes. It may be asked before PreScore.
func (p *Profile) Indifferent(ctx context.Context, pod *v1.Pod, nodes []fwk.NodeInfo) bool {
	return !slices.ContainsFunc([]string{names.NodeAffinity, names.InterPodAffinity}, func(name string) bool {
		plugin, found := p.filters()[name].(fwk.PreScorePlugin)
		return p.Scores(name) && (!found || !plugin.PreScore(ctx, framework.NewCycleState(), pod, nodes).IsSkip())
	})
}

// Outweighs tells whether a plugin's full score is worth more than all other scores together, apart from users' wishes.
func Outweighs(scorers []config.Plugin, name string) bool {
	var lead int32
	for _, scorer := range scorers {
		if scorer.Name == name {
			lead += scorer.Weight
		} else if !wishScorers.Has(scorer.Name) {
			lead -= scorer.Weight
		}
	}
	return lead > 0
}

// Scores tells whether the profile has a Score plugin of that name.
func (p *Profile) Scores(plugin string) bool { return p.scorers().Has(plugin) }

func scorersOf(handle fwk.Handle) sets.Set[string] {
	scorers := sets.New[string]()
	if f, ok := handle.(framework.Framework); ok {
		for _, plugin := range f.ListPlugins().Score.Enabled {
			scorers.Insert(plugin.Name)
		}
	}
	return scorers
}
