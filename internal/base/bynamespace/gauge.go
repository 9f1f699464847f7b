package bynamespace

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"k8s.io/component-base/metrics"
)

// Gauge measures trouble by namespace. A namespace has a series only while its value is not zero. Past the bound the
// oldest trouble goes under Other, since its team has had the longest to hear of it.
type Gauge struct {
	family

	mu     sync.Mutex
	levels map[key]level
	begun  uint64
	// seen has a zero with no namespace for all values so far, so that a sum falls to zero and is not absent.
	seen map[key]float64
}

type level struct {
	value float64
	// order is higher for a series that began later.
	order uint64
}

// NewGauge takes the label of the namespace first. Register the result with CustomMustRegister.
func NewGauge(name, help string, labels ...string) *Gauge {
	return &Gauge{family: newFamily(metrics.GaugeValue, name, help, labels), levels: map[key]level{}, seen: map[key]float64{}}
}

// Set gives a series its value, and zero ends it.
func (g *Gauge) Set(value float64, namespace string, values ...string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	k := keyOf(namespace, values)
	if value == 0 {
		delete(g.levels, k)
		return
	}
	g.begun++
	g.levels[k] = level{value, cmp.Or(g.levels[k].order, g.begun)}
	if len(g.seen) < MostSeries {
		g.seen[k.in("")] = 0
	}
}

// CollectWithStability implements metrics.StableCollector.
func (g *Gauge) CollectWithStability(out chan<- metrics.Metric) { g.serve(out, g.scrape()) }

func (g *Gauge) scrape() map[key]float64 {
	g.mu.Lock()
	defer g.mu.Unlock()
	values := maps.Clone(g.seen)
	newestFirst := func(a, b key) int { return cmp.Compare(g.levels[b].order, g.levels[a].order) }
	for i, k := range slices.SortedFunc(maps.Keys(g.levels), newestFirst) {
		served := k
		if i >= MostSeries {
			served = k.underOther(g.seen)
		}
		values[served] += g.levels[k].value
	}
	return values
}
