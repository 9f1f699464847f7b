package numa

import (
	"cmp"

	v1 "k8s.io/api/core/v1"
)

// hint is the topology manager's answer. With no zones it leaves the choice to each manager.
type hint struct {
	zones     mask
	preferred bool
}

type manager uint8

const (
	ofDevices manager = iota
	ofCPUs
	ofMemory
)

// ask is one resource's list of hints, held as the rule that generates it. Memory's need is attempt.need.
type ask struct {
	of   manager
	name v1.ResourceName
	need int64
	pool *pool
	// over is the zones that hints range over.
	over mask
	// A hint is preferred if it has width zones, or if it spans just that many sockets.
	width, sockets int
}

func (a *attempt) prefers(k *ask, zones mask) bool {
	return zones.Width() == k.width || k.sockets > 0 && a.cpu.socketsIn(zones) == k.sockets
}

func (a *attempt) offers(k *ask, zones mask) bool {
	if !k.over.Covers(zones) {
		return false
	}
	if k.of == ofMemory {
		return a.offersMemory(zones)
	}
	free, strays := a.free(k, zones)
	return !strays && free >= k.need
}

// free counts the CPUs or devices that the container could have in the zones, and tells whether it must also
// reuse some that lie outside.
func (a *attempt) free(k *ask, zones mask) (free int64, strays bool) {
	a.steps += stepsPerMask
	if k.of == ofDevices {
		a.steps += (k.pool.end - k.pool.first) / 2
		return a.freeDevices(k.pool, zones)
	}
	return a.cpuCount.In(zones) + a.reusable.cpuCount.In(zones), !zones.Covers(a.reusable.cpuZones)
}

// candidates are the masks that the policy considers, best first.
func (a *attempt) candidates() []mask {
	if a.oneZone {
		return a.masks()[:len(a.ids)]
	}
	return a.masks()
}

func (a *attempt) ask(c *Container) {
	a.asks = a.asks[:0]
	a.askDevices(c)
	a.askCPUs(c)
	a.askMemory(c)
}

// merge restates topologymanager/policy*.go without walking every permutation of hints.
func (a *attempt) merge() (hint, bool) {
	h := hint{a.all, true}
	if len(a.asks) > 0 {
		h.zones = a.bestPreferred(a.asks)
		a.checkRequest(h.zones)
	}
	switch {
	case h.zones == 0 && a.policy == bestEffort:
		a.unpreferred = true
		return hint{a.bestUnpreferred(), false}, true
	case h.zones == 0:
		return h, a.explainAlignment()
	case h.zones == a.all && a.policy == singleZone && (a.reduction == everyZone || len(a.asks) == 0):
		// The kubelet drops a hint that covers the whole machine, idle zones included.
		h.zones = 0
	}
	return h, true
}

// bestPreferred finds the best mask that every resource offers and prefers, or 0.
func (a *attempt) bestPreferred(asks []ask) (best mask) {
	for _, zones := range a.candidates() {
		if best != 0 && (!a.preferClosest || zones.Width() > best.Width()) {
			break
		}
		if a.suits(asks, zones) && (best == 0 || a.distance(zones) < a.distance(best)) {
			best = zones
		}
	}
	return best
}

func (a *attempt) suits(asks []ask, zones mask) bool {
	a.steps++
	for i := range asks {
		if !a.prefers(&asks[i], zones) || !a.offers(&asks[i], zones) {
			return false
		}
	}
	return true
}

// distance orders masks of one width as their average distance does.
func (a *attempt) distance(zones mask) int64 {
	if !a.preferClosest {
		return 0
	}
	a.steps += zones.Width() * zones.Width() / 2
	return a.sumOfDistances(zones)
}

func (m *machine) sumOfDistances(zones mask) (sum int64) {
	for from := range zones.Zones() {
		for to := range zones.Zones() {
			sum += int64(m.distances[from][to])
		}
	}
	return sum
}

// bestUnpreferred chooses among the intersections of one hint from each resource. It aims at the largest of the
// resources' narrowest widths, then at the widest below that, then at the narrowest above.
func (a *attempt) bestUnpreferred() mask {
	var reached maskSet
	reached.add(a.all)
	target := 0
	for i := range a.asks {
		k := &a.asks[i]
		var offers maskSet
		narrowest := 0
		for _, zones := range a.masks() {
			if a.offers(k, zones) {
				offers.add(zones)
				narrowest = cmp.Or(narrowest, zones.Width())
			}
		}
		if narrowest == 0 {
			continue
		}
		target = max(target, narrowest)
		lists := 1
		if k.of == ofMemory {
			lists = a.need.n // each kind of memory has the same list
		}
		for range lists {
			a.steps += stepsPerMask * len(a.masks())
			reached = reached.intersections(offers, a.all)
		}
	}
	miss := func(zones mask) int {
		if zones.Width() > target {
			return maxZones + zones.Width()
		}
		return target - zones.Width()
	}
	var best mask
	for _, zones := range a.masks() {
		if reached.has(zones) && (best == 0 || miss(zones) < miss(best) || miss(zones) == miss(best) && a.distance(zones) < a.distance(best)) {
			best = zones
		}
	}
	if best == 0 {
		return a.all
	}
	return best
}
