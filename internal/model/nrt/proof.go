package nrt

import (
	"encoding/binary"
	"slices"
	"strconv"

	"headroom.internal/headroom/internal/model/numa"
	"headroom.internal/headroom/internal/model/refusal"
	"headroom.internal/headroom/internal/model/zoneset"
)

const (
	// maxRooms bounds the ways in which pods may lie that a view tells apart.
	maxRooms = 256
	// maxSteps bounds a search. One that runs out proves nothing.
	maxSteps = 1 << 12
)

// A search looks for any choice of zones for some claims. The kubelet's own choice is one of them,
// whatever the report hides, so a search that fails proves a rejection.
type search struct {
	*reading
	steps int
}

func (s *search) fits(free room, claims []claim) bool {
	if len(claims) == 0 {
		return true
	}
	c, rest := &claims[0], claims[1:]
	for width := c.narrowest; width <= c.widest; width++ {
		for _, set := range s.sets(width) {
			if s.steps++; s.steps > maxSteps {
				return true
			}
			switch {
			case !free.holds(c, set):
			case c.passing || len(rest) == 0:
				return s.fits(free, rest)
			case s.fitsAfter(free, c, set, rest):
				return true
			}
		}
	}
	return false
}

func (s *search) fitsAfter(free room, c *claim, set zoneset.Set, rest []claim) bool {
	var buffer [maxPools]perZone
	left := room(append(buffer[:0], free...))
	left.take(c, set)
	return s.fits(left, rest)
}

// spread returns the rooms that placing claims in any of the given ones can leave, the likeliest first.
// It fails if there are none, or too many.
func (r *reading) spread(rooms []room, claims []claim) ([]room, bool) {
	for i := range claims {
		c, seen := &claims[i], map[string]bool{}
		var next []room
		for _, free := range rooms {
			for width := c.narrowest; width <= c.widest; width++ {
				for _, set := range r.sets(width) {
					if !free.holds(c, set) {
						continue
					}
					left := slices.Clone(free)
					left.take(c, set)
					if key := left.key(); !seen[key] {
						seen[key], next = true, append(next, left)
					}
				}
			}
			if len(next) > maxRooms {
				return nil, false
			}
		}
		rooms = next
	}
	return rooms, len(rooms) > 0
}

func (f room) key() string {
	var key []byte
	for i := range f {
		for _, amount := range f[i] {
			key = binary.AppendVarint(key, amount)
		}
	}
	return string(key)
}

// explain gives each claim the first zones that will do, as the kubelet would, and describes the one that finds none.
func (r *reading) explain(likeliest room, claims []claim) refusal.Refusal {
	var buffer [maxPools]perZone
	empty := room(buffer[:len(r.pools)])
	for i := range r.pools {
		empty[i] = r.pools[i].allocatable
	}
	evictable := (&search{reading: r}).fits(empty, claims)

	free, last := room(append(buffer[:0], likeliest...)), len(claims)-1
	c := &claims[last]
	for i := range claims[:last] {
		set, found := r.firstFit(free, &claims[i])
		if !found {
			c = &claims[i]
			break
		}
		if !claims[i].passing {
			free.take(&claims[i], set)
		}
	}
	why := r.describe(free, c)
	why.Reason, why.Source, why.Evictable = refusal.ReasonTopologyAffinity, refusal.Topology, evictable
	why.Container = c.container
	return why
}

func (r *reading) firstFit(free room, c *claim) (zoneset.Set, bool) {
	for width := c.narrowest; width <= c.widest; width++ {
		for _, set := range r.sets(width) {
			if free.holds(c, set) {
				return set, true
			}
		}
	}
	return 0, false
}

// describe says why a claim finds no zones.
func (r *reading) describe(free room, c *claim) refusal.Refusal {
	sets := r.sets(c.narrowest)
	// closest describes the set with the most of a pool, among those that hold the pools before a given one.
	closest := func(cause refusal.Cause, of, holdingBefore int) (why refusal.Refusal, short bool) {
		best, most := zoneset.Set(0), int64(-1)
		for _, set := range sets {
			if amount := free[of].In(set); amount > most && free[:holdingBefore].holds(c, set) {
				best, most = set, amount
			}
		}
		p := &r.pools[of]
		return refusal.Refusal{
			Cause: cause, Resource: p.name, Zones: zoneset.IDs(best, r.zones),
			Needed: p.inRefusalUnits(c.need[of]), Free: p.inRefusalUnits(most),
		}, most < c.need[of]
	}
	if c.narrowest > c.widest {
		why, _ := closest(refusal.ZoneSpan, r.widestOf(c), 0)
		why.Subject, why.Found = string(r.pools[c.narrow].name), strconv.Itoa(c.widest)
		return why
	}
	for i := range r.pools {
		if why, short := closest(refusal.ZoneShortage, i, 0); short {
			return why
		}
	}
	var why refusal.Refusal
	for i, short := 1, false; i < len(r.pools) && !short; i++ {
		why, short = closest(refusal.ZoneMismatch, i, i)
		why.Subject = r.obstacle(free, c, i)
	}
	return why
}

// widestOf finds the kind of memory that makes a claim wide, since all kinds share one width.
func (r *reading) widestOf(c *claim) int {
	for i := c.wide; i < len(r.pools); i++ {
		var alone amounts
		if alone[i] = c.need[i]; r.preferredWidth(&alone, i) == c.narrowest {
			return i
		}
	}
	return c.wide
}

// obstacle names an earlier pool that is short where there is enough of a given one.
func (r *reading) obstacle(free room, c *claim, of int) string {
	for _, set := range r.sets(c.narrowest) {
		for i := range of {
			if free[of].In(set) >= c.need[of] && free[i].In(set) < c.need[i] {
				return string(r.pools[i].name)
			}
		}
	}
	return ""
}

// shortage checks the node's totals, which is all that a lenient policy needs. Devices are left
// to the stock filters, since exporters do not list those that have no zone.
func (r *reading) shortage(free *amounts, pod *numa.Pod) (refusal.Refusal, bool) {
	var need amounts
	need.add(r, &pod.Total)
	for i := range r.pools {
		p := &r.pools[i]
		if p.manager == deviceManager || need[i] <= free[i] {
			continue
		}
		why := refusal.Refusal{
			Cause: refusal.PinnedMemory, Reason: refusal.ReasonUnexpected, Source: refusal.Topology,
			Evictable: need[i] <= p.allocatable.Total(),
			Resource:  p.name, Needed: p.inRefusalUnits(need[i]), Free: p.inRefusalUnits(free[i]),
		}
		if p.manager == cpuManager {
			why.Cause = refusal.ExclusiveCPUs
		}
		return why, true
	}
	return refusal.Refusal{}, false
}
