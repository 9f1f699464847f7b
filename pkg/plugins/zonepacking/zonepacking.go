// Package zonepacking is the plugin that sends a pod where it leaves the most NUMA zones whole.
// It ranks by NodeAdmission's decisions, so it does nothing where that plugin is off or only warns.
package zonepacking

import (
	"cmp"
	"context"
	"sync"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	fwk "k8s.io/kube-scheduler/framework"

	"headroom.internal/headroom/internal/model/packing"
	"headroom.internal/headroom/internal/scheduler/hold"
	"headroom.internal/headroom/internal/state/stock"
	configv1 "headroom.internal/headroom/pkg/apis/config/v1"
	"headroom.internal/headroom/pkg/plugins/internal/ranking"
)

const (
	// Name is the plugin's name in a scheduler's configuration.
	Name = ranking.Plugin
	// Weight is the least round weight at which the plugin prevails over the stock scores that spread pods.
	Weight = packing.Weight

	stateKey = "PreScore" + Name
)

type plugin struct {
	strategy configv1.Strategy
	stock    *stock.Profile
	handle   fwk.Handle
	// sampler is nil for a profile in which a shortlist could change where a pod goes.
	sampler func() *stock.Sampler
}

var (
	_ fwk.PreFilterPlugin   = (*plugin)(nil)
	_ fwk.EnqueueExtensions = (*plugin)(nil)
	_ fwk.PreScorePlugin    = (*plugin)(nil)
	_ fwk.ScorePlugin       = (*plugin)(nil)
	_ fwk.ScoreExtensions   = (*plugin)(nil)
	_ fwk.SignPlugin        = (*plugin)(nil)
)

// New is the plugin's factory.
func New(_ context.Context, object runtime.Object, handle fwk.Handle) (fwk.Plugin, error) {
	args, err := hold.ArgsOf[configv1.ZonePackingArgs](object)
	if err != nil {
		return nil, err
	}
	p := &plugin{strategy: cmp.Or(args.Strategy, configv1.Pack), stock: stock.Of(handle), handle: handle}
	p.sampler = sync.OnceValue(p.newSampler)
	return p, nil
}

func (*plugin) Name() string { return Name }

// SignPod adds nothing, because NodeAdmission keeps the pods that are ranked out of batches.
func (*plugin) SignPod(context.Context, *v1.Pod) ([]fwk.SignFragment, *fwk.Status) { return nil, nil }

type candidates []packing.Candidate

func (c candidates) Clone() fwk.StateData { return c }

func (*plugin) PreScore(_ context.Context, cycle fwk.CycleState, _ *v1.Pod, nodes []fwk.NodeInfo) *fwk.Status {
	data, err := cycle.Read(ranking.Key)
	if err != nil {
		return fwk.NewStatus(fwk.Skip)
	}
	candidate, all := data.(ranking.Source).Candidate, make(candidates, len(nodes))
	for i, node := range nodes {
		all[i] = candidate(node)
	}
	if !packing.Differ(all) {
		return fwk.NewStatus(fwk.Skip)
	}
	cycle.Write(stateKey, all)
	return nil
}

// Score leaves the work to NormalizeScore, because a node's score depends on the other nodes.
func (*plugin) Score(context.Context, fwk.CycleState, *v1.Pod, fwk.NodeInfo) (int64, *fwk.Status) {
	return 0, nil
}

func (p *plugin) ScoreExtensions() fwk.ScoreExtensions { return p }

// NormalizeScore gives the best nodes the full score, and the others none.
func (p *plugin) NormalizeScore(ctx context.Context, cycle fwk.CycleState, pod *v1.Pod, scores fwk.NodeScoreList) *fwk.Status {
	data, err := cycle.Read(stateKey)
	if err != nil {
		return nil //nolint:nilerr // A profile may disable every PreScore plugin, and then nothing is ranked.
	}
	best, err := p.stock.BestByZones(ctx, cycle, pod, p.strategy, data.(candidates))
	if err != nil {
		return fwk.AsStatus(err)
	}
	for i := range scores {
		if best.Has(scores[i].Name) {
			scores[i].Score = fwk.MaxScore
		}
	}
	return nil
}
