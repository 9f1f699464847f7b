package rollout

import (
	"slices"

	"headroom.internal/headroom/internal/model/workload"
)

// daemonSet follows pkg/controller/daemon: it first gives each eligible node a pod, and then replaces the old ones,
// creating first if it may surge and deleting first if not.
func (c *course) daemonSet() func(*play) bool {
	// served says of each eligible node whether it has a pod.
	served := c.eligibleNodes()
	slices.SortFunc(c.members, func(a, b member) int { return downFirst(a.running, b.running) })
	var condemned, outdated queue
	missing := int64(len(served))
	// In mid-surge a node has two pods, and the new one stays.
	for _, updated := range []bool{true, false} {
		for _, m := range c.members {
			if m.updated != updated {
				continue
			}
			one := run{m.cohort, m.running, 1}
			for _, pod := range m.pods {
				if taken, eligible := served[pod.node]; taken || !eligible {
					condemned = condemned.with(one)
					continue
				}
				served[pod.node] = true
				missing--
				if !updated {
					outdated = outdated.with(one)
				}
			}
		}
	}
	return func(p *play) bool {
		p.wanted = int64(len(served))
		if !p.addRevision() {
			return false
		}
		condemned, old := slices.Clone(condemned), slices.Clone(outdated)
		p.remove(&condemned, p.pods)
		if !p.addFresh(missing) {
			return false
		}
		if c.MaxSurge(p.wanted) > 0 {
			return p.createFirst(old)
		}
		return p.deleteFirst(old, c.MaxUnavailable(p.wanted), c.Plan.Strategy == workload.Rolling)
	}
}

// eligibleNodes has an entry, which is false, for each node that should have a pod.
func (c *course) eligibleNodes() map[string]bool {
	eligible := make(map[string]bool, len(c.state.Nodes))
	if len(c.state.Nodes) == 0 {
		for _, m := range c.members {
			for _, pod := range m.pods {
				eligible[pod.node] = false
			}
		}
		return eligible
	}
	suits := c.DaemonNodes()
	for _, node := range c.state.Nodes {
		if starts, _ := suits(node); starts {
			eligible[node.Name] = false
		}
	}
	return eligible
}
