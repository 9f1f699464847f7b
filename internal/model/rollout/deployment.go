package rollout

import (
	"cmp"
	"slices"

	"headroom.internal/headroom/internal/model/workload"
)

// deployment follows pkg/controller/deployment: with k pods of the new template, the old ones are cut to
// replicas - maxUnavailable - k, whether or not the next new one can be created. A ReplicaSet or Job has no old pods.
func (c *course) deployment() func(*play) bool {
	slices.SortFunc(c.members, func(a, b member) int {
		return cmp.Or(downFirst(a.running, b.running), cmp.Compare(a.revision.Created, b.revision.Created))
	})
	current, outdated := c.queues()
	return func(p *play) bool {
		current, old := slices.Clone(current), slices.Clone(outdated)
		p.remove(&current, p.updated-p.wanted)
		if c.Plan.Strategy == workload.Recreate {
			// The new ReplicaSet is created only once the old pods are gone.
			p.remove(&old, old.length())
		}
		if !p.addRevision() {
			return false
		}
		if len(old) == 0 {
			return p.addFresh(p.wanted - p.pods)
		}
		last := old[len(old)-1].cohort
		if c.Plan.Strategy == workload.Never {
			// While it is paused, a scale-up makes pods of the template that is running.
			p.add(c.another(last), false, p.wanted-p.pods)
			return p.pods >= p.wanted
		}

		keep := max(0, p.wanted-c.MaxUnavailable(p.wanted)-p.updated)
		p.remove(&old, old.length()-keep)
		// After a scale-up, the old ReplicaSet takes what room it can before the rollout starts.
		if grown := p.add(c.another(last), false, keep-old.length()); grown > 0 {
			old = slices.Insert(old, 0, run{last, true, grown})
		}
		// Old pods that were never created are the first to be given up, and free nothing.
		return p.addFresh(keep-old.length()) && p.createFirst(old) && p.addFresh(p.wanted-p.updated)
	}
}
