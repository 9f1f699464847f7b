package numa

import (
	"cmp"
	"iter"
	"math/bits"
	"slices"
)

// The model's limits. A node beyond one of them has a Doubt.
const (
	maxZones        = 8
	maxCPUs         = 1024
	maxMemoryKinds  = 5 // ordinary memory and the four hugepage sizes of arm64
	maxDeviceGroups = 64
)

// mask is a set of zones by their index in the facts. Indexes rise with IDs, so masks sort as the kubelet's do.
type mask uint8

func (m mask) width() int         { return bits.OnesCount8(uint8(m)) }
func (m mask) first() int         { return bits.TrailingZeros8(uint8(m)) }
func (m mask) covers(o mask) bool { return o&^m == 0 }

func (m mask) zones() iter.Seq[int] {
	return func(yield func(int) bool) {
		for rest := m; rest != 0 && yield(rest.first()); rest &= rest - 1 {
		}
	}
}

// masksOf lists the masks over n zones in the kubelet's order of preference: fewest zones, then lowest value.
var masksOf = func() (all [maxZones + 1][]mask) {
	for n := range all {
		for m := 1; m < 1<<n; m++ {
			all[n] = append(all[n], mask(m))
		}
		slices.SortStableFunc(all[n], func(a, b mask) int { return cmp.Compare(a.width(), b.width()) })
	}
	return all
}()

// perZone is an amount in each zone.
type perZone[T int16 | int64] [maxZones]T

func (p *perZone[T]) in(m mask) (sum int64) {
	for ; m != 0; m &= m - 1 {
		sum += int64(p[m.first()%maxZones])
	}
	return sum
}

// drain takes an amount from the zones of m, lowest first, and returns what they lacked.
func (p *perZone[T]) drain(m mask, amount T) T {
	for z := range m.zones() {
		taken := min(p[z], amount)
		p[z] -= taken
		amount -= taken
	}
	return amount
}

// cpuSet has a bit for each CPU ID. Unlike upstream's CPUSet it is comparable and needs no allocation.
type cpuSet [maxCPUs / 64]uint64

func (s *cpuSet) has(cpu uint16) bool { return s[cpu/64%(maxCPUs/64)]&(1<<(cpu%64)) != 0 }
func (s *cpuSet) add(cpu uint16)      { s[cpu/64] |= 1 << (cpu % 64) }
func (s *cpuSet) remove(cpu uint16)   { s[cpu/64] &^= 1 << (cpu % 64) }
func (s *cpuSet) count() int          { return s.countIn(s) }

func (s *cpuSet) countIn(o *cpuSet) (n int) {
	for i := range s {
		if w := s[i] & o[i]; w != 0 {
			n += bits.OnesCount64(w)
		}
	}
	return n
}

func (s *cpuSet) addAll(o *cpuSet) {
	for i := range s {
		s[i] |= o[i]
	}
}

func (s *cpuSet) removeAll(o *cpuSet) {
	for i := range s {
		s[i] &^= o[i]
	}
}

func (s *cpuSet) keep(o *cpuSet) {
	for i := range s {
		s[i] &= o[i]
	}
}

// cpus yields the IDs in ascending order. The caller may remove those that it has seen.
func (s *cpuSet) cpus() iter.Seq[uint16] {
	return func(yield func(uint16) bool) {
		for i := range s {
			for w := s[i]; w != 0; w &= w - 1 {
				if !yield(uint16(i*64 + bits.TrailingZeros64(w))) {
					return
				}
			}
		}
	}
}
