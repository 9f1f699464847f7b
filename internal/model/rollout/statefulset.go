package rollout

import (
	"cmp"
	"maps"
	"slices"
	"sort"

	"headroom.internal/headroom/internal/model/workload"
)

// statefulSet follows pkg/controller/statefulset: it creates the missing ordinals, deletes those out of range, and
// only then replaces pods, from the highest ordinal down to the partition, deleting before it creates.
func (c *course) statefulSet() func(*play) bool {
	first, partition, end := c.Ordinals()
	slices.SortFunc(c.members, func(a, b member) int { return cmp.Compare(a.ordinal(), b.ordinal()) })

	var condemned, down, outdated queue
	var heldBack *cohort
	for _, m := range slices.Backward(c.members) {
		switch {
		case m.ordinal() < first || m.ordinal() >= end:
			condemned = condemned.with(m.run)
		case m.updated:
		case m.ordinal() < partition:
			heldBack = m.cohort
		case !m.running && c.Plan.Parallel:
			down = down.with(m.run)
		default:
			outdated = outdated.with(m.run)
		}
	}
	gaps := c.gaps(heldBack)

	return func(p *play) bool {
		if !p.addRevision() {
			return false
		}
		condemned, old := slices.Clone(condemned), slices.Concat(down, outdated)
		if c.Plan.Strategy == workload.Recreate {
			p.remove(&condemned, p.pods)
			if !p.deleteFirst(old, p.pods, false) {
				return false
			}
			old = nil
		}
		for _, g := range gaps {
			if p.add(g.cost, g.updated, g.length) < g.length {
				return false
			}
		}
		p.remove(&condemned, p.pods)
		return p.deleteFirst(old, c.MaxUnavailable(p.wanted), c.Plan.Parallel)
	}
}

// gap is consecutive missing ordinals that cost the same.
type gap struct {
	cost    cost
	updated bool
	length  int64
}

// gaps are the missing pods, in order. Each costs a pod and the claims that it lacks.
func (c *course) gaps(heldBack *cohort) (gaps []gap) {
	holes := c.holes()
	if len(holes) == 0 {
		return nil
	}
	claims := make([]cost, len(c.Claims))
	for i := range c.Claims {
		claims[i] = c.tariff.claim(c.Claims[i].Name, &c.Claims[i].Spec)
	}
	claimed := c.claimed(holes)
	_, partition, end := c.Ordinals()
	older := c.fresh
	if heldBack != nil {
		older = c.another(heldBack)
	}

	// The cost can change only at these ordinals and just after them.
	marks := slices.AppendSeq([]int64{partition, end}, maps.Keys(claimed))
	slices.Sort(marks)
	for _, h := range holes {
		for ordinal := h.from; ordinal < h.to; {
			for marks[0] < ordinal {
				marks = marks[1:]
			}
			g := gap{c.fresh, true, max(1, min(marks[0], h.to)-ordinal)}
			if ordinal < partition && heldBack != nil {
				g.cost, g.updated = older, false
			}
			for i, claim := range claims {
				if !slices.Contains(claimed[ordinal], i) {
					g.cost = g.cost.plus(claim)
				}
			}
			gaps = append(gaps, g)
			ordinal += g.length
		}
	}
	return gaps
}

// hole is the ordinals [from, to), none of which has a pod.
type hole struct{ from, to int64 }

// holes needs the members in order of ordinal.
func (c *course) holes() (holes []hole) {
	next, _, end := c.Ordinals()
	for _, m := range c.members {
		if to := min(m.ordinal(), end); next < to {
			holes = append(holes, hole{next, to})
		}
		next = max(next, m.ordinal()+m.length)
	}
	if next < end {
		holes = append(holes, hole{next, end})
	}
	return holes
}

// claimed gives, for the ordinals in the holes, the indexes of the templates whose claims exist already.
func (c *course) claimed(holes []hole) map[int64][]int {
	if len(c.Claims) == 0 || c.state.Claims == nil {
		return nil
	}
	prefixes := make([]string, len(c.Claims))
	for i := range c.Claims {
		prefixes[i] = c.Claims[i].Name + "-" + c.Name
	}
	claimed := map[int64][]int{}
	for name := range c.state.Claims {
		for i, prefix := range prefixes {
			ordinal, ok := ordinalOf(name, prefix)
			if !ok {
				continue
			}
			if at := sort.Search(len(holes), func(h int) bool { return ordinal < holes[h].to }); at < len(holes) && holes[at].from <= ordinal {
				claimed[ordinal] = append(claimed[ordinal], i)
			}
		}
	}
	return claimed
}
