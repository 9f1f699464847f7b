package rollout

import (
	"slices"

	v1 "k8s.io/api/core/v1"

	"headroom.internal/headroom/internal/model/workload"
)

// operated is what operators have in common: they first bring the number of pods right, and then replace the
// outdated ones a batch at a time. The plan says whether a batch is deleted or created first.
func (c *course) operated() func(*play) bool {
	slices.SortStableFunc(c.members, func(a, b member) int { return downFirst(a.running, b.running) })
	current, outdated := c.queues()
	withClaims := c.fresh
	for i := range c.Claims {
		withClaims = withClaims.plus(c.tariff.claim(c.Claims[i].Name, &c.Claims[i].Spec))
	}

	return func(p *play) bool {
		current, old := slices.Clone(current), slices.Clone(outdated)
		p.remove(&old, p.pods-p.wanted)
		p.remove(&current, p.pods-p.wanted)
		// A pod that is only missing has its claims already.
		if !p.addFresh(min(c.had, p.wanted) - p.pods) {
			return false
		}
		if added := p.wanted - p.pods; p.add(withClaims, true, added) < added {
			return false
		}
		surge := c.MaxSurge(p.wanted)
		if surge == 0 {
			return p.deleteFirst(old, max(1, c.MaxUnavailable(p.wanted)), false)
		}
		for len(old) > 0 {
			batch := min(surge, old.length())
			if !p.addFresh(batch) {
				return false
			}
			p.remove(&old, batch)
		}
		return true
	}
}

// operatedRevision is the template that a pod was made from, as far as that can be told. It is nil for a pod that is
// being deleted, which may be anyone's.
func operatedRevision(before *workload.Workload, latest *workload.Revision, pod *Pod) *workload.Revision {
	switch {
	case pod.DeletionTimestamp != nil:
		return nil
	case before.Sized(pod.Pod):
		return latest
	}
	// The pod is left from an earlier template. Its own sizes stand in for that, or they would pass for a webhook's doing.
	earlier := &workload.Revision{Containers: map[string]v1.ResourceRequirements{}}
	for name, container := range containersOf(&pod.Spec) {
		if _, declared := latest.Containers[name]; declared {
			earlier.Containers[name] = container.Resources
		}
	}
	return earlier
}
