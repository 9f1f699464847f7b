package numa

import (
	"hash/maphash"
	"slices"
)

// world is a state, with what may yet be given back to it: a count for each of search.releases.
type world struct {
	state
	pending [maxReleases]uint16
}

const noWorld = -1

// result is where one way of admitting a pod leads.
type result struct {
	world    int32
	admitted bool
}

type move struct{ world, flight int32 }

type span struct{ from, to int32 }

var hashSeed = maphash.MakeSeed()

// expectRelease notes that h may be given back at any time. It looks for its like among the releases after from.
func (s *search) expectRelease(w *world, h *holding, from int) {
	i := from
	for i < len(s.releases) && !s.releases[i].equal(h) {
		i++
	}
	if i == maxReleases {
		s.allow(-1) // which ends the search
		return
	}
	if i == len(s.releases) {
		s.releases = append(s.releases, *h)
	}
	w.pending[i]++
}

func (s *search) intern(w *world) int32 {
	s.steps += stepsPerWorld
	for hash := maphash.Comparable(hashSeed, *w); ; hash++ {
		id, ok := s.worldIDs[hash]
		if !ok {
			id = int32(len(s.worlds))
			s.worlds, s.worldIDs[hash] = append(s.worlds, *w), id
		}
		if !ok || s.worlds[id] == *w {
			return id
		}
	}
}

// admit returns where admitting a pod of a flight to a world can lead.
func (s *search) admit(from int32, flight int) []result {
	key := move{from, int32(flight)}
	known, ok := s.moves[key]
	if !ok {
		known.from = int32(len(s.results))
		for more := true; more && !s.inconclusive(); more = s.nextWay() {
			if r := s.admitOneWay(from, s.flights[flight].pod); !slices.Contains(s.results[known.from:], r) {
				s.results = append(s.results, r)
			}
			s.steps += (len(s.results) - int(known.from)) / 4
		}
		s.choices = s.choices[:0]
		known.to = int32(len(s.results))
		s.moves[key] = known
	}
	return s.results[known.from:known.to]
}

func (s *search) admitOneWay(from int32, p *Pod) result {
	w := s.worlds[from]
	if !s.runKubelet(&w.state, p) {
		// What it took is collected before the next admission, but its memory can have regrouped zones.
		s.unpin(&s.state, s.pinned)
		w.memory, w.group = s.state.memory, s.state.group
		return result{s.intern(&w), false}
	}
	w.state = s.state
	s.expectInitReleases(&w)
	// A pod that does not get the alignment it asked for counts as a failure, but the kubelet still gives it room.
	return result{s.intern(&w), s.meetsRequest()}
}

// expectInitReleases notes that each init container of the pod just admitted gives its memory back when the next
// container starts. That changes nothing if it has all been reused or there is plenty, unless it unties a zone.
func (s *search) expectInitReleases(w *world) {
	if !slices.ContainsFunc(s.pinned, func(b block) bool { return s.isInit(&b) }) {
		return
	}
	lasting := s.lastinglyTied(w)
	for rest := s.pinned; len(rest) > 0; {
		n, matters := 0, !lasting.Covers(rest[0].zones)
		for ; n < len(rest) && rest[n].container == rest[0].container; n++ {
			matters = matters || rest[n].bytes > 0 && !s.ample[rest[n].kind]
		}
		if matters && s.isInit(&rest[0]) {
			h := holding{blocks: slices.Clone(rest[:n])}
			for i := range h.blocks {
				h.blocks[i].container = 0
			}
			s.expectRelease(w, &h, s.departures)
		}
		rest = rest[n:]
	}
}

// lastinglyTied returns the zones that have a block which no release will take away.
func (s *search) lastinglyTied(w *world) (tied mask) {
	blocks := w.blocks
	discount := func(b block, times uint16) {
		for z := range b.zones.Zones() {
			blocks[z] -= times
		}
	}
	for i := range s.releases {
		for _, b := range s.releases[i].blocks {
			discount(b, w.pending[i])
		}
	}
	for _, b := range s.pinned {
		if s.isInit(&b) {
			discount(b, 1)
		}
	}
	for z, n := range blocks {
		if n > 0 {
			tied |= 1 << z
		}
	}
	return tied
}

// released returns the world after the i-th release, or noWorld if that is not pending.
func (s *search) released(from int32, i int) int32 {
	if from == noWorld || s.worlds[from].pending[i] == 0 {
		return noWorld
	}
	w := s.worlds[from]
	w.pending[i]--
	s.release(&w.state, &s.releases[i])
	return s.intern(&w)
}
