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
	profile := c.profileFor(c.pod.Object())
	if c.byStockScores || !packing.Concerns(c.pod) || profile.ZonePacking == "" || profile.NodeAdmission != configv1.Enforce {
		return nil
	}
	candidates := make([]packing.Candidate, len(feasible))
	for i, info := range feasible {
		n := c.byName[info.Node().Name]
		candidates[i] = packing.NewCandidate(info, n.kubelet(), c.pod, n.fit(c.pod, c.policy, c.likeness))
	}
	if !packing.Differ(candidates) {
		return nil
	}
	best, err := c.stock.BestByZones(ctx, c.state, c.pod.Object(), profile.ZonePacking, candidates)
	c.fail(err)
	return best
}
