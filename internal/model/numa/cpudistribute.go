package numa

import (
	"math"
	"slices"

	"headroom.internal/headroom/internal/model/zoneset"
)

// zoneList is a few zone indexes in a chosen order.
type zoneList struct {
	zones [maxZones]uint8
	n     int
}

func (l *zoneList) list() []uint8 { return l.zones[:l.n] }

func (l *zoneList) add(z uint8) {
	l.zones[l.n] = z
	l.n++
}

func (l *zoneList) mask() (m mask) {
	for _, z := range l.list() {
		m |= 1 << z
	}
	return m
}

// overwrite does to the best combination so far what the kubelet's enumeration does to it. That builds combinations
// with append, so those of 4, or of 6 to 8, share their last places with later ones that begin in the same way.
func (l *zoneList) overwrite(later *zoneList) {
	if shared := [...]int{4: 3, 6: 5, 7: 5, 8: 5}[l.n]; shared > 0 && l.n == later.n && slices.Equal(l.zones[:shared], later.zones[:shared]) {
		*l = *later
	}
}

// combinations steps through the ways to choose k of some zones, in lexical order.
type combinations struct {
	from zoneList
	k    int
	at   [maxZones]int
	zoneList
}

func (c *combinations) next() bool {
	i := 0
	if c.n > 0 {
		for i = c.k - 1; i >= 0 && c.at[i] == c.from.n-c.k+i; i-- {
		}
		if i < 0 {
			return false
		}
		c.at[i]++
	}
	for c.n = c.k; i < c.k; i++ {
		c.zones[i] = c.from.zones[c.at[i]]
		if i+1 < c.k {
			c.at[i+1] = c.at[i] + 1
		}
	}
	return true
}

// distribution is the search behind distribute-cpus-across-numa.
type distribution struct {
	*picker
	step     int // CPUs are dealt in whole cores under full-pcpus-only
	ranked   zoneList
	counts   zoneset.Amounts[int16]
	bySocket bool
	// cost counts the steps that the search has taken.
	cost int
}

// distribute spreads the need evenly over the fewest zones, so that what is left is best balanced.
// It reports endless where the kubelet would loop for ever.
func (p *picker) distribute(cost *int) (ok, endless bool) {
	d := distribution{picker: p, step: 1, counts: p.cpu.countByZone(&p.free), bySocket: p.alignBySocket && !p.evenSplitOnly}
	if p.fullCores {
		d.step = p.cpu.threadsPerCore
	}
	if p.needed == 0 || p.needed%d.step != 0 || p.needed > p.free.count() {
		return p.pack(false), false
	}
	var buffer [maxZones]uint32
	for _, r := range p.rankLevel(buffer[:0], false) {
		if z := uint8(index(r)); !slices.Contains(d.ranked.list(), z) {
			d.ranked.add(z)
		}
	}
	steps := p.needed / d.step
	stepsPerZone := (len(p.cpu.threads)-1)/d.step/p.cpu.withCPUs.Width() + 1
	for k := (steps-1)/stepsPerZone + 1; k <= min(steps, d.ranked.n); k++ {
		zones, extra, endless := d.best(k)
		*cost, d.cost = *cost+d.cost, 0
		if endless {
			return false, true
		}
		if zones.n > 0 {
			return d.deal(&zones, &extra)
		}
	}
	return p.pack(false), false
}

// share is what each of the zones gets before the remainder is dealt.
func (d *distribution) share(zones *zoneList, shrink bool) int {
	share := d.needed / zones.n / d.step * d.step
	if shrink {
		for _, z := range zones.list() {
			share = min(share, int(d.counts[z])/d.step*d.step)
		}
	}
	return share
}

// best finds k zones, and those of them that take the remainder.
func (d *distribution) best(k int) (zones, extra zoneList, endless bool) {
	balance, oneSocket := math.MaxFloat64, false
	for c := (combinations{from: d.ranked, k: k}); c.next(); {
		zones.overwrite(&c.zoneList)
		if balance == 0 && (!d.bySocket || oneSocket) {
			break
		}
		d.cost += 8
		share, left, usable, even := d.share(&c.zoneList, d.bySocket), d.counts, 0, true
		for _, z := range c.list() {
			usable += int(left[z]) / d.step * d.step
			left[z] -= int16(share)
			even = even && left[z] >= 0
		}
		if usable < d.needed || !even {
			continue
		}
		ownExtra, ownBalance, endless := d.bestExtra(&c.zoneList, left, d.needed-share*k)
		if endless {
			return zones, extra, true
		}
		better := ownBalance < balance
		ownOneSocket := d.bySocket && d.cpu.socketsIn(c.mask()) <= 1
		if ownOneSocket != oneSocket {
			better = ownOneSocket
		}
		if better {
			zones, extra, balance, oneSocket = c.zoneList, ownExtra, ownBalance, ownOneSocket
		}
	}
	return zones, extra, false
}

func (d *distribution) bestExtra(zones *zoneList, left zoneset.Amounts[int16], remainder int) (extra zoneList, balance float64, endless bool) {
	if remainder == 0 {
		return extra, d.deviation(&left), false
	}
	var roomy zoneList
	for _, z := range zones.list() {
		if int(left[z]) >= d.step {
			roomy.add(z)
		}
	}
	balance = math.MaxFloat64
	for k := roomy.n; k >= 1; k-- {
		for c := (combinations{from: roomy, k: k}); c.next(); {
			extra.overwrite(&c.zoneList)
			if left.In(c.mask()) < int64(remainder) {
				continue
			}
			after := left
			if !d.roundRobin(&c.zoneList, &after, remainder) {
				return extra, 0, true
			}
			if own := d.deviation(&after); own < balance {
				extra, balance = c.zoneList, own
			}
		}
	}
	return extra, balance, false
}

// roundRobin takes the remainder from the zones a step at a time, and tells whether they had it.
func (d *distribution) roundRobin(zones *zoneList, left *zoneset.Amounts[int16], remainder int) bool {
	for remainder > 0 {
		before := remainder
		for _, z := range zones.list() {
			if remainder > 0 && int(left[z]) >= d.step {
				left[z] -= int16(d.step)
				remainder -= d.step
			}
		}
		if remainder == before {
			return false
		}
	}
	return true
}

// deviation is the standard deviation over the zones that had a free CPU, rounded as the kubelet rounds it.
func (d *distribution) deviation(left *zoneset.Amounts[int16]) float64 {
	d.cost += 24
	round := func(x float64) float64 { return math.Round(x*1000) / 1000 }
	mean, squares := round(float64(left.In(d.ranked.mask()))/float64(d.ranked.n)), 0.0
	for _, z := range d.ranked.list() {
		squares += (float64(left[z]) - mean) * (float64(left[z]) - mean)
	}
	return round(math.Sqrt(squares / float64(d.ranked.n)))
}

func (d *distribution) deal(zones, extra *zoneList) (ok, endless bool) {
	share := d.share(zones, !d.evenSplitOnly)
	remainder := d.needed - share*zones.n
	for _, z := range zones.list() {
		d.takeIn(z, share)
	}
	before := d.cpu.countByZone(&d.free)
	after := before
	if !d.roundRobin(extra, &after, remainder) {
		return false, true
	}
	for _, z := range extra.list() {
		for range int(before[z]-after[z]) / d.step {
			d.takeIn(z, d.step)
		}
	}
	return d.needed == 0, false
}

func (d *distribution) takeIn(z uint8, n int) {
	zone := picker{machine: d.machine, free: d.free, needed: n}
	zone.free.keep(&d.cpu.zones[z].cpus)
	if zone.pack(false) {
		d.takeAll(&zone.taken)
	}
}
