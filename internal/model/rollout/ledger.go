package rollout

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"headroom.internal/headroom/internal/model/quota"
)

// line is one resource of one quota. Its amounts are integers in units of 10^scale.
type line struct {
	quota    *v1.ResourceQuota
	resource v1.ResourceName
	scale    resource.Scale
	hard     int64
}

// ceiling is where amounts saturate. It is above every line's hard, and two such amounts can be added.
const ceiling = math.MaxInt64 / 2

func (l line) amount(q resource.Quantity) int64 {
	if q.AsApproximateFloat64() >= ceiling*math.Pow10(int(l.scale)) {
		return ceiling
	}
	return min(max(0, q.ScaledValue(l.scale)), ceiling)
}

func (l line) quantity(amount int64) resource.Quantity {
	q := resource.NewScaledQuantity(amount, l.scale)
	if q.Value()%(1<<20) == 0 {
		q.Format = resource.BinarySI
	}
	return *q
}

func times(amount, count int64) int64 {
	if count > 0 && amount > ceiling/count {
		return ceiling
	}
	return amount * count
}

// tariff is every line that binds a namespace, and says what things cost on each.
type tariff struct {
	quota.Rules
	lines []line
}

func newTariff(rules quota.Rules) *tariff {
	t := &tariff{Rules: rules}
	t.Quotas = nil
	for _, q := range slices.SortedFunc(slices.Values(rules.Quotas), func(a, b *v1.ResourceQuota) int { return cmp.Compare(a.Name, b.Name) }) {
		q = quota.Settled(q)
		t.Quotas = append(t.Quotas, q)
		for _, name := range slices.Sorted(maps.Keys(quota.Headroom(q))) {
			l, hard := line{quota: q, resource: name, scale: resource.Milli}, q.Status.Hard[name]
			if l.amount(hard) > ceiling/2 {
				l.scale = 0
			}
			if l.hard = l.amount(hard); l.hard < ceiling {
				t.lines = append(t.lines, l)
			}
		}
	}
	return t
}

// cost is what one pod takes on each line, and what forbids creating it whatever is free.
type cost struct {
	amounts   []int64
	obstacles []string
}

func (t *tariff) cost(charge v1.ResourceList, matches func(*v1.ResourceQuota) bool) cost {
	c := cost{amounts: make([]int64, len(t.lines))}
	var current *v1.ResourceQuota
	var governed bool
	for i, l := range t.lines {
		if l.quota != current {
			current, governed = l.quota, matches(l.quota)
		}
		if governed {
			c.amounts[i] = l.amount(charge[l.resource])
		}
	}
	return c
}

func (c cost) plus(other cost) cost {
	sum := cost{slices.Clone(c.amounts), slices.Concat(c.obstacles, other.obstacles)}
	for i, amount := range other.amounts {
		sum.amounts[i] = min(sum.amounts[i]+amount, ceiling)
	}
	return sum
}

func (t *tariff) object(o quota.Object) cost { return t.cost(o.Charge, o.Matches) }

// pod includes the claims of ephemeral volumes and of devices, which come and go with it and without which it cannot run.
func (t *tariff) pod(pod *v1.Pod, now time.Time) cost {
	c := t.cost(quota.Charge(pod, now), func(q *v1.ResourceQuota) bool { return quota.Matches(q, pod) })
	for _, volume := range pod.Spec.Volumes {
		if e := volume.Ephemeral; e != nil && e.VolumeClaimTemplate != nil {
			c = c.plus(t.claim(volume.Name, &e.VolumeClaimTemplate.Spec))
		}
	}
	devices, _ := t.DeviceClaims(pod)
	for _, claim := range devices {
		c = c.plus(t.object(claim))
	}
	return c
}

// creatable is the cost of creating another pod like this one.
func (t *tariff) creatable(pod *v1.Pod, now time.Time) cost {
	return t.pod(pod, now).plus(cost{obstacles: t.Forbids(pod)})
}

func (t *tariff) claim(name string, spec *v1.PersistentVolumeClaimSpec) cost {
	claim := t.Claim(spec)
	c := t.cost(quota.ClaimCharge(claim), func(q *v1.ResourceQuota) bool { return quota.MatchesClaim(q, claim) })
	c.obstacles = t.ForbidsClaim(name, claim)
	return c
}

// ledger follows the use of each line through a rollout.
type ledger struct {
	lines []line
	used  []int64

	// A lenient ledger refuses nothing, and notes what it would have taken to get that far.
	lenient    bool
	peak, each []int64
	obstacles  []string
}

func (t *tariff) ledger(lenient bool) *ledger {
	n := len(t.lines)
	l := &ledger{lines: t.lines, lenient: lenient, used: make([]int64, n), peak: make([]int64, n), each: make([]int64, n)}
	for i, line := range t.lines {
		l.used[i] = line.amount(line.quota.Status.Used[line.resource])
	}
	return l
}

func (l *ledger) release(c cost, count int64) {
	for i, amount := range c.amounts {
		l.used[i] = max(0, l.used[i]-times(amount, count))
	}
}

// create admits up to count pods and returns how many. After each, it releases freed, which may be the zero cost.
func (l *ledger) create(c cost, count int64, freed cost) int64 {
	if count <= 0 || len(c.obstacles) > 0 && !l.lenient {
		return 0
	}
	for _, obstacle := range c.obstacles {
		if !slices.Contains(l.obstacles, obstacle) {
			l.obstacles = append(l.obstacles, obstacle)
		}
	}
	growth := func(i int) int64 {
		if freed.amounts == nil {
			return c.amounts[i]
		}
		return c.amounts[i] - freed.amounts[i]
	}
	for i, amount := range c.amounts {
		// Quota checks only the resources that a pod adds to.
		if amount == 0 || l.lenient {
			continue
		}
		spare := l.lines[i].hard - l.used[i] - amount
		if spare < 0 {
			return 0
		}
		if growth(i) > 0 {
			count = min(count, 1+spare/growth(i))
		}
	}
	for i, amount := range c.amounts {
		if amount > 0 {
			beforeLast := min(l.used[i]+times(max(0, growth(i)), count-1), ceiling)
			l.peak[i], l.each[i] = max(l.peak[i], min(beforeLast+amount, ceiling)), max(l.each[i], amount)
		}
		if g := growth(i); g > 0 {
			l.used[i] = min(l.used[i]+times(g, count), ceiling)
		} else {
			l.used[i] = max(0, l.used[i]-times(-g, count))
		}
	}
	return count
}

// shortages are the lines on which a lenient ledger went over. The cost of the revision may be nil.
func (l *ledger) shortages(revision *cost) (short []Shortage) {
	for i, line := range l.lines {
		if l.peak[i] <= line.hard {
			continue
		}
		short = append(short, Shortage{
			Quota: line.quota.Name, Resource: line.resource,
			Hard: line.quota.Status.Hard[line.resource], Used: line.quota.Status.Used[line.resource],
			Each: line.quantity(l.each[i]), Least: line.quantity(l.peak[i]), ForRevision: revision != nil && revision.amounts[i] > 0,
		})
	}
	return short
}
