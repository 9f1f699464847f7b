package numa

import "slices"

// maxDomains bounds the sockets and the last-level caches of a machine.
const maxDomains = 128

// picker takes CPUs in the kubelet's order (cpumanager/cpu_assignment.go). Where the kubelet misjudges an uneven
// machine, as when it calls a core free because it has the average number of threads left, so does the picker.
type picker struct {
	*machine
	free, taken cpuSet
	needed      int
}

// ranking is domains by index, each below its count of free CPUs, so that they sort by count and then by ID.
type ranking []uint32

func index(rank uint32) int { return int(rank & 0xffff) }

// rank appends the domains that have a free CPU in within, those with the fewest free CPUs first.
func (p *picker) rank(r ranking, domains []domain, within *cpuSet) ranking {
	start, inside := len(r), p.free
	inside.keep(within)
	for i := range domains {
		if inside.countIn(&domains[i].cpus) > 0 {
			r = append(r, uint32(p.free.countIn(&domains[i].cpus)<<16|i))
		}
	}
	slices.Sort(r[start:])
	return r
}

// rankNested ranks the inner domains within each of the outer ones. One that spans two outer domains is listed twice.
func (p *picker) rankNested(r ranking, inner, outer []domain, outerRanks ranking) ranking {
	for _, o := range outerRanks {
		r = p.rank(r, inner, &outer[index(o)].cpus)
	}
	return r
}

func (p *picker) levels() (outer, inner []domain) {
	if p.cpu.socketsFirst {
		return p.cpu.sockets, p.cpu.zones
	}
	return p.cpu.zones, p.cpu.sockets
}

// rankLevel ranks the zones or the sockets.
func (p *picker) rankLevel(r ranking, sockets bool) ranking {
	outer, inner := p.levels()
	if sockets == p.cpu.socketsFirst {
		return p.rank(r, outer, &p.free)
	}
	var buffer [maxZones]uint32
	return p.rankNested(r, inner, outer, p.rank(buffer[:0], outer, &p.free))
}

func (p *picker) rankCaches(r ranking) ranking {
	var buffer [maxZones]uint32
	return p.rankNested(r, p.cpu.caches, p.cpu.zones, p.rankLevel(buffer[:0], false))
}

func (p *picker) takeAll(cpus *cpuSet) {
	p.taken.addAll(cpus)
	p.free.removeAll(cpus)
	p.needed -= cpus.count()
}

func (p *picker) take(cpu uint16) {
	p.taken.add(cpu)
	p.free.remove(cpu)
	p.needed--
}

// pack takes whole zones and sockets, then caches, then whole cores, then single threads.
func (p *picker) pack(byCache bool) bool {
	if p.needed > p.free.count() {
		return false
	}
	p.takeWholeLevel(p.cpu.socketsFirst)
	p.takeWholeLevel(!p.cpu.socketsFirst)
	if byCache && p.needed > 0 {
		p.takeCaches()
	}
	if p.acrossCores {
		p.takeSpread()
		return p.needed == 0
	}
	if p.needed >= p.cpu.threadsPerCore || !p.cpu.regular {
		p.takeWholeCores()
	}
	if p.needed > 0 {
		p.takeThreads()
	}
	return p.needed == 0
}

func (p *picker) takeWholeLevel(sockets bool) {
	domains, whole := p.cpu.zones, 0
	if sockets {
		domains, whole = p.cpu.sockets, len(p.cpu.threads)/len(p.cpu.sockets)
	}
	for i := range domains {
		if size := domains[i].size; size > 0 && size <= p.needed {
			var buffer [maxZones]uint32
			p.takeWhole(domains, p.rankLevel(buffer[:0], sockets), whole)
			return
		}
	}
}

// takeWhole takes each free domain that is no larger than the need. A domain is free if its count of free CPUs is
// whole, or its size if whole is 0.
func (p *picker) takeWhole(domains []domain, ranks ranking, whole int) {
	for _, r := range ranks {
		d, free := &domains[index(r)], int(r>>16)
		if d.size <= p.needed && (free == whole || whole == 0 && free == d.size) {
			p.takeAll(&d.cpus)
		}
	}
}

func (p *picker) takeCaches() {
	var buffer, again [32]uint32
	for _, r := range p.rankCaches(buffer[:0]) {
		if p.needed >= len(p.cpu.threads)/len(p.cpu.caches) {
			p.takeWhole(p.cpu.caches, p.rankCaches(again[:0]), 0)
		}
		if p.needed > 0 {
			p.takeFromCache(&p.cpu.caches[index(r)])
		}
		if p.needed == 0 {
			return
		}
	}
}

// takeFromCache takes the cache's lowest cores that have a free thread, if they meet the need exactly.
func (p *picker) takeFromCache(cache *domain) {
	var cpus cpuSet
	var highest uint16
	cores := (p.needed + p.cpu.threadsPerCore - 1) / p.cpu.threadsPerCore
	for _, c := range cache.cores {
		if cores == 0 || p.freeThreads(&p.free, c) == 0 {
			continue
		}
		cores--
		for _, cpu := range p.cpu.threadsOf(c) {
			if p.free.has(cpu) {
				cpus.add(cpu)
				highest = max(highest, cpu)
			}
		}
	}
	if p.needed%2 != 0 && p.cpu.threadsPerCore > 1 && cpus.count() > p.needed {
		cpus.remove(highest)
	}
	if cpus.count() == p.needed {
		p.takeAll(&cpus)
	}
}

func (p *picker) freeThreads(free *cpuSet, c core) (n int) {
	for _, cpu := range p.cpu.threadsOf(c) {
		if free.has(cpu) {
			n++
		}
	}
	return n
}

func (p *picker) takeWholeCores() {
	var buffer [maxZones]uint32
	_, inner := p.levels()
	before := p.free
	for _, r := range p.rankLevel(buffer[:0], !p.cpu.socketsFirst) {
		for _, c := range inner[index(r)].cores {
			if p.needed < p.cpu.threadsPerCore {
				return
			}
			if threads := p.cpu.threadsOf(c); len(threads) <= p.needed && p.freeThreads(&before, c) == p.cpu.threadsPerCore {
				for _, cpu := range threads {
					p.take(cpu)
				}
			}
		}
	}
}

// takeThreads starts with the cores that have the fewest threads free.
func (p *picker) takeThreads() {
	var buffer [maxZones]uint32
	_, inner := p.levels()
	before := p.free
	for _, r := range p.rankLevel(buffer[:0], !p.cpu.socketsFirst) {
		for level, left := 1, int(r>>16); left > 0; level++ {
			for _, c := range inner[index(r)].cores {
				if p.freeThreads(&before, c) != level {
					continue
				}
				left -= level
				for _, cpu := range p.cpu.threadsOf(c) {
					if before.has(cpu) {
						if p.take(cpu); p.needed == 0 {
							return
						}
					}
				}
			}
		}
	}
}

// takeSpread takes the lowest CPUs of each socket.
func (p *picker) takeSpread() {
	var buffer [maxZones]uint32
	before := p.free
	for _, r := range p.rankLevel(buffer[:0], true) {
		cpus := before
		cpus.keep(&p.cpu.sockets[index(r)].cpus)
		for cpu := range cpus.cpus() {
			if p.needed == 0 {
				return
			}
			p.take(cpu)
		}
	}
}
