package simulate

import (
	"cmp"
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/model/refusal"
	"headroom.internal/headroom/internal/model/resources"
)

// Closest names the nodes that lack only room which other pods hold, those that lack the least first. It names none if
// the whole cluster has too little free, since moving pods makes no more.
func (s *Simulator) Closest(ctx context.Context, pod *v1.Pod) (closest []string) {
	c := s.begin(ctx, pod)
	distances, free := map[string]float64{}, resources.Amounts{}
	for _, n := range c.candidates {
		refusals := c.lack(ctx, n)
		tooLittleInAll := func(r refusal.Refusal) bool {
			if _, summed := free[r.Resource]; !summed && r.Cause == refusal.Shortage {
				free[r.Resource] = s.free(r.Resource)
			}
			return r.Cause == refusal.Shortage && free[r.Resource] < r.Needed
		}
		if len(refusals) == 0 || slices.ContainsFunc(refusals, tooLittleInAll) {
			continue
		}
		name := n.Node().Name
		closest = append(closest, name)
		for _, r := range refusals {
			if r.Needed > r.Free {
				distances[name] = max(distances[name], float64(r.Needed-r.Free)/float64(r.Needed))
			}
		}
	}
	slices.SortStableFunc(closest, func(a, b string) int { return cmp.Compare(distances[a], distances[b]) })
	return closest
}

// lack returns every shortage of a node that evictions could open to the pod, and nothing for any other node.
func (c *cycle) lack(ctx context.Context, n *node) []refusal.Refusal {
	status := c.judge(ctx, n)
	if status.Code() != fwk.Unschedulable || status.Plugin() != names.NodeResourcesFit && status.Plugin() != KubeletFilter || n.Node().Spec.Unschedulable {
		return nil
	}
	d := c.askKubelet(n)
	if d.Outcome != admission.Refuse || d.First().Cause == refusal.Promised || !d.Hardest().Evictable {
		return nil
	}
	return d.Refusals
}

func (s *Simulator) free(name v1.ResourceName) (sum int64) {
	for _, n := range s.nodes {
		sum += n.kubelet().Free(name)
	}
	return sum
}
