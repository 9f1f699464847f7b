package numa

import (
	"math"
	"slices"
	"sync"
)

// The bounds of the search through orders, beside maxOrderSteps. Past one of them it proves nothing.
const (
	maxFlights  = 16 // kinds of pods in flight
	maxReleases = 32 // kinds of departed pods, and of memory that init containers will give back
)

// position is a moment in some order of admissions.
type position struct {
	world int32
	// without is the world that the same order gives without the new pod, or noWorld if nobody asks.
	without int32
	left    [maxFlights]uint16
}

// search walks the orders in which the kubelet may meet the pods in flight, the departures and a new pod. Orders
// that reach the same position are walked as one, so alike pods cost no more than their number.
type search struct {
	*attempt
	flights []flight // the new pod is the last
	// releases starts with the departures.
	releases   []holding
	departures int
	// ample tells of each kind of memory that any one zone has enough for all the pods.
	ample [maxMemoryKinds]bool

	worlds   []world
	worldIDs map[uint64]int32 // by hash, as a map would allocate for so large a key
	results  []result
	moves    map[move]span
	queue    []position
	seen     map[position]struct{}
	ends     []int32 // the worlds in which every pod in flight has been dealt with
	states   []*state
}

var searches = sync.Pool{New: func() any {
	return &search{worldIDs: map[uint64]int32{}, moves: map[move]span{}, seen: map[position]struct{}{}}
}}

func newSearch(a *attempt) *search {
	s := searches.Get().(*search)
	s.attempt = a
	return s
}

func (s *search) done() {
	// Clearing a map costs as much as it ever held, so a large search is not kept.
	if len(s.queue) >= 1024 {
		return
	}
	clear(s.worldIDs)
	clear(s.moves)
	clear(s.seen)
	clear(s.flights)
	s.attempt, s.flights, s.releases, s.worlds, s.results, s.queue = nil, s.flights[:0], s.releases[:0], s.worlds[:0], s.results[:0], s.queue[:0]
	searches.Put(s)
}

// judge admits a pod that passes in every order and takes no other pod's place. It refuses one that fails however
// the pods in flight end up, and leaves the reason in the attempt. Any other pod must wait until the facts show which
// way they went. Each of these needs proof, and without it the outcome is Unknown.
func (s *search) judge(v *View, p *Pod) Outcome {
	s.allow(maxOrderSteps)
	start, ok := s.prepare(v, p)
	if !ok {
		return Unknown
	}
	// Pods that have started were admitted, which rules some orders out. If it rules out all, the facts are behind.
	someDoomed := s.walkWithout(start, true)
	if len(s.ends) == 0 && !s.inconclusive() {
		someDoomed = s.walkWithout(start, false)
	}
	outcome := Admitted
	switch {
	case s.inconclusive():
	case s.refusedAtEveryEnd():
		outcome = Refused
		s.allow(maxPodSteps)
		s.run(&s.worlds[s.ends[0]].state, p)
	case !s.safeWith(someDoomed):
		outcome = Wait
	}
	if s.inconclusive() {
		return Unknown
	}
	return outcome
}

// endStates are the states in which the pods in flight can leave the node. They last until the search is done.
func (s *search) endStates() []*state {
	s.states = s.states[:0]
	for _, end := range s.ends {
		s.states = append(s.states, &s.worlds[end].state)
	}
	return s.states
}

func (s *search) prepare(v *View, p *Pod) (start position, ok bool) {
	if len(v.inFlight) > maxFlights {
		return start, false
	}
	s.flights = append(append(s.flights, v.inFlight...), flight{pod: p})
	s.follow(s.flights)
	var load load
	for i, f := range s.flights {
		load.add(s.machine, f.pod, int64(max(f.count, 1)))
		if f.count > 0 {
			start.left[i] = uint16(min(f.count, math.MaxUint16))
		}
	}
	w := world{state: v.node.now}
	for k := range s.machine.memory {
		s.ample[k] = slices.Min(w.memory[k][:len(s.ids)]) >= load.memory[k]
	}
	if s.coarse {
		w.cpus = cpuSet{}
	}
	for _, departed := range v.departed {
		h := *departed
		if s.coarse {
			h.cpus = nil
		}
		s.expectRelease(&w, &h, 0)
	}
	s.departures = len(s.releases)
	start.world, start.without = s.intern(&w), noWorld
	return start, true
}

// follow prepares for admitting these pods one after another, in no more detail than their fates depend on.
func (a *attempt) follow(flights []flight) {
	a.depth, a.coarse, a.aligns, a.choices = followed, true, false, a.choices[:0]
	for _, f := range flights {
		a.coarse, a.aligns = a.coarse && a.countsSuffice(f.pod), a.aligns || a.needsHints(f.pod)
	}
}

func (s *search) visit(at position) {
	s.steps += stepsPerPosition
	if _, ok := s.seen[at]; !ok {
		s.seen[at] = struct{}{}
		s.queue = append(s.queue, at)
	}
}

func (s *search) visitReleases(at position) {
	for i := range s.releases {
		if next := s.released(at.world, i); next != noWorld {
			s.visit(position{next, at.without, at.left})
		}
		if next := s.released(at.without, i); next != noWorld {
			s.visit(position{at.world, next, at.left})
		}
	}
}

// walkWithout visits every position that comes before the new pod. It tells whether a pod in flight can be
// rejected anyway.
func (s *search) walkWithout(start position, trustStarted bool) (someDoomed bool) {
	clear(s.seen)
	s.queue, s.ends = s.queue[:0], s.ends[:0]
	s.visit(start)
	for i := 0; i < len(s.queue) && !s.inconclusive(); i++ {
		at := s.queue[i]
		s.visitReleases(at)
		for f, left := range at.left {
			if left == 0 {
				continue
			}
			next := at
			next.left[f]--
			for _, r := range s.admit(at.world, f) {
				if next.world = r.world; r.admitted || !trustStarted || !s.flights[f].started {
					someDoomed = someDoomed || !r.admitted
					s.visit(next)
				}
			}
		}
		if at.left == [maxFlights]uint16{} && s.mayArrive(at) {
			s.ends = append(s.ends, at.world)
		}
	}
	return someDoomed
}

// mayArrive tells whether the new pod can come next. It follows every departure and every pod that has started.
func (s *search) mayArrive(at position) bool {
	for f, left := range at.left {
		if left > 0 && s.flights[f].started {
			return false
		}
	}
	return !slices.ContainsFunc(s.worlds[at.world].pending[:s.departures], func(n uint16) bool { return n > 0 })
}

func admitted(r result) bool { return r.admitted }

func (s *search) refusedAtEveryEnd() bool {
	for _, end := range s.ends {
		if slices.ContainsFunc(s.admit(end, len(s.flights)-1), admitted) {
			return false
		}
	}
	return !s.inconclusive()
}

// safeWith admits the new pod at every position visited so far, and walks on. With compare, a rejection counts
// against it only if the same order without it could have admitted that pod.
func (s *search) safeWith(compare bool) bool {
	before := len(s.queue)
	clear(s.seen)
	for _, at := range s.queue[:before] {
		if !s.mayArrive(at) || s.inconclusive() {
			continue
		}
		if compare {
			at.without = at.world
		}
		for _, r := range s.admit(at.world, len(s.flights)-1) {
			if !r.admitted {
				return false
			}
			s.visit(position{r.world, at.without, at.left})
		}
	}
	for i := before; i < len(s.queue) && !s.inconclusive(); i++ {
		if at := s.queue[i]; at.left != [maxFlights]uint16{} && !s.stepWith(at) {
			return false
		}
	}
	return true
}

func (s *search) stepWith(at position) bool {
	s.visitReleases(at)
	for f, left := range at.left {
		if left == 0 {
			continue
		}
		next := at
		next.left[f]--
		without := []result{{noWorld, true}}
		if at.without != noWorld {
			without = s.admit(at.without, f)
		}
		for _, r := range s.admit(at.world, f) {
			if s.inconclusive() {
				return false
			}
			for _, other := range without {
				if other.admitted && !r.admitted {
					return false
				}
				next.world, next.without = r.world, other.world
				s.visit(next)
			}
		}
	}
	return true
}
