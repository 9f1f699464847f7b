package simulate

import (
	"context"

	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"

	"headroom.internal/headroom/internal/model/packing"
	configv1 "headroom.internal/headroom/pkg/apis/config/v1"
)

// bestByZones names the nodes to which the pod's profile would give the score of ZonePacking.
func (c *cycle) bestByZones(ctx context.Context, feasible []fwk.NodeInfo) sets.Set[string] {
	profile := c.profiles.of(c.pod.Object())
	if c.byStockScores || !c.pod.Aligned() || profile.ZonePacking == "" || profile.NodeAdmission != configv1.Enforce {
		return nil
	}
	candidates, anyKnown := make([]packing.Candidate, len(feasible)), false
	for i, info := range feasible {
		candidates[i] = packing.Candidate{Node: info, Fit: c.byName[info.Node().Name].fit(c.pod, c.policy, c.likeness)}
		anyKnown = anyKnown || candidates[i].Fit.Known()
	}
	if !anyKnown {
		return nil
	}
	preferred, status := c.stock.Preferred(ctx, c.state, c.pod.Object(), candidates)
	c.fail(status.AsError())
	cluster, err := c.snapshot.List()
	c.fail(err)
	return packing.Choose(profile.ZonePacking, preferred, cluster)
}
