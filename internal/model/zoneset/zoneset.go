// Package zoneset has sets of NUMA zones and amounts by zone, small enough to copy and compare without allocating.
package zoneset

import (
	"iter"
	"math/bits"
)

// MaxZones is the most zones that a Set holds, and the most that a kubelet accepts by default.
const MaxZones = 8

// Set has a bit for each zone, by its index among the node's zones. Indexes rise with zone IDs, so sets sort as the
// kubelet's masks do.
type Set uint8

// Width is the number of zones in the set.
func (s Set) Width() int { return bits.OnesCount8(uint8(s)) }

// First is the lowest index in a set that is not empty.
func (s Set) First() int { return bits.TrailingZeros8(uint8(s)) }

// Covers tells whether every zone of other is in the set.
func (s Set) Covers(other Set) bool { return other&^s == 0 }

// Zones yields the indexes in ascending order.
func (s Set) Zones() iter.Seq[int] {
	return func(yield func(int) bool) {
		for rest := s; rest != 0 && yield(rest.First()); rest &= rest - 1 {
		}
	}
}

// MaxID is the highest zone ID that a kubelet's mask, or a refusal, can name.
const MaxID = 63

// IDs turns a set into a bit for each zone ID, given the IDs by index. None may exceed MaxID.
func IDs[ID int | int32](s Set, ids []ID) (mask uint64) {
	for z := range s.Zones() {
		mask |= 1 << ids[z]
	}
	return mask
}

// All lists the sets over so many zones, without the empty one, in the kubelet's order of preference: fewest zones
// first, then lowest value. The list is shared and must not be changed.
func All(zones int) []Set { return lists[zones].all }

// OfWidth is the part of All that has the given width, which is at most MaxZones.
func OfWidth(zones, width int) []Set { return lists[zones].byWidth[width] }

var lists = func() (lists [MaxZones + 1]struct {
	all     []Set
	byWidth [MaxZones + 1][]Set
}) {
	for zones := range lists {
		list := &lists[zones]
		for bits := 1; bits < 1<<zones; bits++ {
			width := Set(bits).Width()
			list.byWidth[width] = append(list.byWidth[width], Set(bits))
		}
		for _, sets := range list.byWidth {
			list.all = append(list.all, sets...)
		}
	}
	return lists
}()

// Amounts is an amount in each zone, by index.
type Amounts[T int16 | int64] [MaxZones]T

// In is the sum over the zones of a set.
func (a *Amounts[T]) In(s Set) (sum int64) {
	for ; s != 0; s &= s - 1 {
		sum += int64(a[s.First()%MaxZones]) // the remainder spares a bounds check
	}
	return sum
}

// Total is the sum over all zones.
func (a *Amounts[T]) Total() int64 { return a.In(1<<MaxZones - 1) }

// Drain takes an amount from the zones of a set, lowest first, and returns what they lacked.
func (a *Amounts[T]) Drain(s Set, amount T) T {
	for z := range s.Zones() {
		taken := min(a[z], amount)
		a[z] -= taken
		amount -= taken
	}
	return amount
}

// List turns a bit for each zone ID into the IDs, in ascending order.
func List(mask uint64) (ids []int) {
	for ; mask != 0; mask &= mask - 1 {
		ids = append(ids, bits.TrailingZeros64(mask))
	}
	return ids
}
