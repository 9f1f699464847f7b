package rollout

import (
	"slices"

	v1 "k8s.io/api/core/v1"

	"headroom.internal/headroom/internal/model/workload"
)

// Leaves returns copies of the state's quotas as a change leaves them, whether it finishes or gets stuck, so that
// the next change can be forecast after it. Before is nil for a new workload.
func Leaves(before, after *workload.Workload, state State) []*v1.ResourceQuota {
	c := courseOf(before, after, state)
	if state.Unlimited() {
		return nil
	}
	p := c.newPlay(false)
	start := slices.Clone(p.used)
	c.script()(p)

	var quotas []*v1.ResourceQuota
	for _, q := range c.tariff.Quotas {
		left := q.DeepCopy()
		for i, l := range p.lines {
			// Only the difference is applied, since the next forecast credits the terminating pods again.
			if l.quota == q {
				used := left.Status.Used[l.resource]
				used.Add(l.quantity(p.used[i] - start[i]))
				left.Status.Used[l.resource] = used
			}
		}
		quotas = append(quotas, left)
	}
	return quotas
}
