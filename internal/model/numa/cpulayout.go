package numa

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/utils/ptr"

	"headroom.internal/headroom/internal/model/zoneset"
	"headroom.internal/headroom/pkg/apis/nodefacts/v1alpha1"
)

// cpuLayout is the machine as the static CPU policy sees it.
type cpuLayout struct {
	// zones is by zone index. The others are by ascending ID, and caches is empty unless an option needs it.
	zones, sockets, caches []domain
	// socketsFirst tells that sockets hold zones, rather than zones sockets.
	socketsFirst bool
	withCPUs     mask
	// socketZones has the zones of each socket.
	socketZones []mask
	total       zoneset.Amounts[int16]
	allocatable zoneset.Amounts[int16]
	// threads lists the CPUs core by core.
	threads        []uint16
	threadsPerCore int
	// siblings are the CPUs that can be handed out but share a core with a reserved one.
	siblings    cpuSet
	hasSiblings bool
	// regular tells that cores are alike, sockets are alike, and zones and sockets nest. On other machines the
	// kubelet can take more or fewer CPUs than it means to.
	regular bool
}

// domain is a zone, a socket or a last-level cache.
type domain struct {
	cpus  cpuSet
	size  int
	cores []core // by their lowest CPU, which is the kubelet's ID for a core
}

// core is a range of cpuLayout.threads.
type core struct{ first, end uint16 }

func (l *cpuLayout) threadsOf(c core) []uint16 { return l.threads[c.first:c.end] }

func (l *cpuLayout) countByZone(s *cpuSet) (counts zoneset.Amounts[int16]) {
	for z := range l.zones {
		counts[z] = int16(s.countIn(&l.zones[z].cpus))
	}
	return counts
}

// socketsIn counts the sockets that the zones touch.
func (l *cpuLayout) socketsIn(zones mask) (n int) {
	for _, own := range l.socketZones {
		if own&zones != 0 {
			n++
		}
	}
	return n
}

func (n *Node) readCPUs(facts *v1alpha1.NodeFactsSpec) error {
	if !n.staticCPUs {
		return nil
	}
	reserved, err := parseCPUs(facts.Kubelet.ReservedCPUs)
	if err != nil {
		return fmt.Errorf("reserved CPUs: %w", err)
	}
	l := &cpuLayout{zones: make([]domain, len(facts.Zones))}
	sockets, caches := map[int32]*domain{}, map[int32]*domain{}
	domainOf := func(byID map[int32]*domain, id int32) *domain {
		if byID[id] == nil {
			byID[id] = &domain{}
		}
		return byID[id]
	}
	var all cpuSet
	var cores, mostThreads int
	for z, zone := range facts.Zones {
		for _, c := range zone.Cores {
			threads, err := parseCPUs(c.CPUs)
			if err != nil {
				return fmt.Errorf("zone %d: %w", zone.ID, err)
			}
			count := threads.count()
			if count == 0 || threads.countIn(&all) > 0 {
				return fmt.Errorf("zone %d has a core with no CPUs, or with those of another", zone.ID)
			}
			all.addAll(&threads)
			first := len(l.threads)
			l.threads = slices.AppendSeq(l.threads, threads.cpus())
			for _, d := range []*domain{&l.zones[z], domainOf(sockets, c.Socket), domainOf(caches, ptr.Deref(c.UncoreCache, c.Socket))} {
				d.cpus.addAll(&threads)
				d.size += count
				d.cores = append(d.cores, core{uint16(first), uint16(len(l.threads))})
			}
			if threads.countIn(&reserved) > 0 {
				l.siblings.addAll(&threads)
			}
			cores, mostThreads = cores+1, max(mostThreads, count)
			l.withCPUs |= 1 << z
		}
	}
	if cores == 0 || reserved.countIn(&all) != reserved.count() {
		return errors.New("the CPU policy is static, and there are no cores or a reserved CPU is in none")
	}
	if len(sockets) > maxDomains || n.alignByCache && len(caches) > maxDomains {
		return doubt(DoubtSize)
	}
	l.sockets = inOrder(sockets)
	if n.alignByCache {
		l.caches = inOrder(caches)
	}
	for _, d := range slices.Concat(l.zones, l.sockets, l.caches) {
		slices.SortFunc(d.cores, func(a, b core) int { return cmp.Compare(l.threads[a.first], l.threads[b.first]) })
	}
	l.socketsFirst = len(l.sockets) < l.withCPUs.Width()
	l.threadsPerCore = len(l.threads) / cores
	l.regular = l.threadsPerCore == mostThreads
	overlaps := 0
	for i := range l.sockets {
		socket := &l.sockets[i]
		var zones mask
		for z, count := range l.countByZone(&socket.cpus) {
			if count > 0 {
				zones |= 1 << z
			}
		}
		l.socketZones = append(l.socketZones, zones)
		l.regular = l.regular && socket.size == l.sockets[0].size
		overlaps += zones.Width()
	}
	l.regular = l.regular && overlaps == max(len(l.sockets), l.withCPUs.Width())
	l.siblings.removeAll(&reserved)
	l.hasSiblings = l.siblings.count() > 0
	if n.reduction == asOneZone && (!l.regular || n.fullCores && l.hasSiblings && (n.acrossZones || n.alignByCache)) {
		return doubt(DoubtZones) // here even the count depends on which CPUs the kubelet picks
	}
	l.total = l.countByZone(&all)
	all.removeAll(&reserved)
	l.allocatable = l.countByZone(&all)
	n.cpu, n.now.cpus, n.now.cpuCount = l, all, l.allocatable
	return nil
}

func inOrder(byID map[int32]*domain) []domain {
	domains := make([]domain, 0, len(byID))
	for _, id := range slices.Sorted(maps.Keys(byID)) {
		domains = append(domains, *byID[id])
	}
	return domains
}

// parseCPUs reads a list such as "0,4-5". Upstream's parser would expand "0-2000000000" before we could object.
func parseCPUs(list string) (set cpuSet, err error) {
	if list == "" {
		return set, nil
	}
	for part := range strings.SplitSeq(list, ",") {
		from, to, isRange := strings.Cut(part, "-")
		if !isRange {
			to = from
		}
		first, firstErr := strconv.ParseUint(from, 10, 32)
		last, lastErr := strconv.ParseUint(to, 10, 32)
		if firstErr != nil || lastErr != nil || first > last {
			return set, fmt.Errorf("%.40q is no CPU or range of CPUs", part)
		}
		if last >= maxCPUs {
			return set, doubt(DoubtSize)
		}
		for cpu := uint16(first); cpu <= uint16(last); cpu++ {
			if set.has(cpu) {
				return set, fmt.Errorf("CPU %d is listed twice", cpu)
			}
			set.add(cpu)
		}
	}
	return set, nil
}
