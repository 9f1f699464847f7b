package nrt

import "math/bits"

// zoneSet has a bit for each zone, by index.
type zoneSet uint8

// setsByWidth lists the sets of each size in ascending order, which is the kubelet's order of preference.
var setsByWidth = func() (sets [maxZones + 1][]zoneSet) {
	for s := 1; s < 1<<maxZones; s++ {
		width := zoneSet(s).width()
		sets[width] = append(sets[width], zoneSet(s))
	}
	return sets
}()

// sets returns the sets of so many of the node's zones.
func (r *reading) sets(width int) []zoneSet {
	sets := setsByWidth[width]
	for i, s := range sets {
		if int(s) >= 1<<len(r.zones) {
			return sets[:i]
		}
	}
	return sets
}

// ids turns a set into a bit for each zone ID.
func (r *reading) ids(s zoneSet) (ids uint64) {
	for ; s != 0; s &= s - 1 {
		ids |= 1 << r.zones[s.first()]
	}
	return ids
}

func (s zoneSet) width() int { return bits.OnesCount8(uint8(s)) }

func (s zoneSet) first() int { return bits.TrailingZeros8(uint8(s)) }

func (p *perZone) in(s zoneSet) (sum int64) {
	for ; s != 0; s &= s - 1 {
		sum += p[s.first()]
	}
	return sum
}

func (p *perZone) total() int64 { return p.in(1<<maxZones - 1) }
