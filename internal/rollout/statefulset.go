package rollout

import (
	"cmp"
	"maps"
	"slices"
)

// statefulSet follows pkg/controller/statefulset: it creates the missing ordinals, deletes those out of range, and
// only then replaces pods, from the highest ordinal down to the partition, deleting before it creates.
func (c *course) statefulSet() func(*play) bool {
	first := int64(c.plan.firstOrdinal)
	end, partition := first+int64(c.Replicas), first+int64(c.plan.partition)
	slices.SortFunc(c.members, func(a, b member) int { return cmp.Compare(a.ordinal, b.ordinal) })

	var condemned, down, outdated queue
	present := make([]int64, 0, len(c.members))
	var heldBack *cohort
	for _, m := range slices.Backward(c.members) {
		if m.ordinal < first || m.ordinal >= end {
			condemned = condemned.with(m)
			continue
		}
		present = append(present, m.ordinal)
		switch {
		case m.updated:
		case m.ordinal < partition:
			heldBack = m.cohort
		case !m.running && c.plan.parallel:
			down = down.with(m)
		default:
			outdated = outdated.with(m)
		}
	}
	slices.Reverse(present)
	gaps := c.gaps(present, first, end, partition, heldBack)

	return func(p *play) bool {
		condemned, old := slices.Clone(condemned), slices.Concat(down, outdated)
		if c.plan.strategy == recreate {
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
		return p.deleteFirst(old, max(1, scaled(c.plan.unavailable, p.wanted, false)), c.plan.parallel)
	}
}

// gap is consecutive missing ordinals that cost the same.
type gap struct {
	cost    cost
	updated bool
	length  int64
}

// gaps are the ordinals of [first, end) that have no pod, in order. Each costs a pod and the claims that it lacks.
func (c *course) gaps(present []int64, first, end, partition int64, heldBack *cohort) (gaps []gap) {
	if int64(len(present)) >= end-first {
		return nil
	}
	claims := make([]cost, len(c.Claims))
	claimed := map[int64][]int{} // The templates for which each ordinal has its claim.
	for i := range c.Claims {
		template := &c.Claims[i]
		claims[i] = c.tariff.claim(template.Name, &template.Spec)
		prefix := template.Name + "-" + c.Name
		for _, name := range c.state.Claims {
			if ordinal, ok := ordinalOf(name, prefix); ok {
				claimed[ordinal] = append(claimed[ordinal], i)
			}
		}
	}
	older := c.fresh
	if heldBack != nil {
		older = c.another(heldBack)
	}

	// The cost can change only at these ordinals and just after them.
	marks := slices.AppendSeq(slices.Concat(present, []int64{partition, end}), maps.Keys(claimed))
	slices.Sort(marks)
	for ordinal := first; ordinal < end; {
		for marks[0] < ordinal {
			marks = marks[1:]
		}
		g := gap{c.fresh, true, max(1, marks[0]-ordinal)}
		if _, exists := slices.BinarySearch(present, ordinal); !exists {
			if ordinal < partition && heldBack != nil {
				g.cost, g.updated = older, false
			}
			for i, claim := range claims {
				if !slices.Contains(claimed[ordinal], i) {
					g.cost = g.cost.plus(claim)
				}
			}
			gaps = append(gaps, g)
		}
		ordinal += g.length
	}
	return gaps
}
