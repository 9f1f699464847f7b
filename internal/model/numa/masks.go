package numa

// maskSet has a bit for each set of zones.
type maskSet [1 << maxZones / 64]uint64

func (s *maskSet) add(m mask)      { s[m/64] |= 1 << (m % 64) }
func (s *maskSet) has(m mask) bool { return s[m/64]&(1<<(m%64)) != 0 }

// intersections returns the intersection of each mask of the set with each of the others. All lie within the zones.
func (s *maskSet) intersections(others maskSet, zones mask) (out maskSet) {
	s.collect(&out, others, zones, zones)
	return out
}

// collect visits m and each part of it that lacks some of the optional zones. The others are already cut down to m,
// so they are the intersections with m. Cutting them down a zone at a time costs far less than trying every pair.
func (s *maskSet) collect(out *maskSet, others maskSet, m, optional mask) {
	if s.has(m) {
		for i := range out {
			out[i] |= others[i]
		}
	}
	for optional != 0 {
		z := optional.First()
		optional &^= 1 << z
		s.collect(out, others.without(z), m&^(1<<z), optional)
	}
}

// withZone marks, in one word of a maskSet, the masks that have a given zone. The last two zones choose the word.
var withZone = [...]uint64{
	0xaaaaaaaaaaaaaaaa, 0xcccccccccccccccc, 0xf0f0f0f0f0f0f0f0, 0xff00ff00ff00ff00, 0xffff0000ffff0000, 0xffffffff00000000,
}

// without takes a zone out of every mask.
func (s *maskSet) without(z int) (out maskSet) {
	for i, word := range s {
		if z < len(withZone) {
			out[i] = word&^withZone[z] | word&withZone[z]>>(1<<z)
		} else {
			out[i&^(1<<(z-len(withZone)))] |= word
		}
	}
	return out
}
