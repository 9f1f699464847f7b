package simulate

import (
	"cmp"
	"slices"

	v1 "k8s.io/api/core/v1"

	"headroom.internal/headroom/internal/model/numa"
)

// For each goal and each number of moves, this many sets are tried, and this many steps are spent on finding them.
const mostSets, mostSetSteps = 64, 20_000

// goal is amounts that a set of pods must give back, in order to be worth trying.
type goal struct {
	needs []need
	// anyAligned tells that the amounts do not say it all, so that any pod which holds something in a zone may matter.
	anyAligned bool
}

// need is an amount that is lacking.
type need struct {
	resource v1.ResourceName
	amount   int64
	// zone is the bit of the zone that lacks it, or zero.
	zone uint64
	// leavesNode tells that the node as a whole lacks it, so that a pod which comes back is of no help.
	leavesNode bool
}

func (n need) givenBy(m *mover) (amount int64) {
	if n.leavesNode && m.returns {
		return 0
	}
	if n.zone == 0 {
		return m.requests[n.resource]
	}
	for _, share := range m.shares {
		if share.Zones&n.zone != 0 {
			amount += share.Held[n.resource]
		}
	}
	return amount
}

func (g goal) helpedBy(m *mover) bool {
	return slices.ContainsFunc(g.needs, func(n need) bool { return n.givenBy(m) > 0 }) || g.anyAligned && numa.NewPod(m.pod) != nil
}

// mayDoWith tells whether the largest pods of that number would meet each need of some goal.
func (s *site) mayDoWith(count int) bool {
	unmet := func(n need) bool {
		largest := slices.SortedFunc(slices.Values(s.movers), func(a, b *mover) int { return cmp.Compare(n.givenBy(b), n.givenBy(a)) })
		for _, m := range largest[:count] {
			n.amount -= n.givenBy(m)
		}
		return n.amount > 0
	}
	return count <= len(s.movers) && slices.ContainsFunc(s.goals, func(g goal) bool { return !slices.ContainsFunc(g.needs, unmet) })
}

// sets returns sets of that many pods which meet a goal and are allowed, the cheapest first.
func (s *site) sets(count int, allowed func([]*mover) bool) (sets [][]*mover) {
	for _, g := range s.goals {
		p := picker{needs: slices.Clone(g.needs), allowed: allowed}
		p.pool = slices.DeleteFunc(slices.Clone(s.movers), func(m *mover) bool { return !g.helpedBy(m) })
		p.pick(0, count)
		for _, set := range p.sets {
			if !slices.ContainsFunc(sets, func(known []*mover) bool { return slices.Equal(known, set) }) {
				sets = append(sets, set)
			}
		}
	}
	slices.SortStableFunc(sets, func(a, b []*mover) int { return costOf(a).compare(costOf(b)) })
	return sets
}

// picker goes through the sets of a pool, which is in order of cost, so that it meets cheap ones first.
type picker struct {
	pool    []*mover
	allowed func([]*mover) bool
	// needs are what is still lacking after the chosen pods.
	needs  []need
	chosen []*mover
	steps  int
	sets   [][]*mover
}

// pick adds so many more pods, from the part of the pool that starts at first.
func (p *picker) pick(first, more int) {
	if p.steps++; p.outOfReach(first, more) || len(p.chosen) > 0 && !p.allowed(p.chosen) {
		return
	}
	if more == 0 {
		p.sets = append(p.sets, slices.Clone(p.chosen))
		return
	}
	for i := first; i+more <= len(p.pool) && len(p.sets) < mostSets && p.steps < mostSetSteps; i++ {
		m := p.pool[i]
		if i > first && m.kin == p.pool[i-1].kin && p.allowed(append(p.chosen, p.pool[i-1])) {
			continue // The same sets have been made with the pod before it.
		}
		p.give(m, -1)
		p.chosen = append(p.chosen, m)
		p.pick(i+1, more-1)
		p.chosen = p.chosen[:len(p.chosen)-1]
		p.give(m, 1)
	}
}

func (p *picker) give(m *mover, sign int64) {
	for i := range p.needs {
		p.needs[i].amount += sign * p.needs[i].givenBy(m)
	}
}

// outOfReach tells that some need stays unmet even if each further pod gives as much as the largest that is left.
func (p *picker) outOfReach(first, more int) bool {
	return slices.ContainsFunc(p.needs, func(n need) bool {
		var most int64
		for _, m := range p.pool[first:] {
			most = max(most, n.givenBy(m))
		}
		return most*int64(more) < n.amount
	})
}
