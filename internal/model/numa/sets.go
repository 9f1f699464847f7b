package numa

import (
	"iter"
	"math/bits"

	"headroom.internal/headroom/internal/model/zoneset"
)

// The model's limits. A node beyond one of them has a Doubt.
const (
	maxZones        = zoneset.MaxZones
	maxCPUs         = 1024
	maxMemoryKinds  = 5 // ordinary memory and the four hugepage sizes of arm64
	maxDeviceGroups = 64
)

// mask is the kubelet's word for a set of zones.
type mask = zoneset.Set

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
