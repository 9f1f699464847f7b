package bynamespace

import (
	"maps"
	"sync"
	"time"

	"k8s.io/component-base/metrics"
	"k8s.io/utils/clock"
)

const (
	// QuietFor is how long a count outlasts its last event. It is longer than any alert looks back. It is no round period,
	// because a count that is reset and rises again between two scrapes can hide one event.
	QuietFor = 67 * time.Minute
	// zeroFor is how long the series is then served as zero, before it ends. One that ended at 1 and soon started again
	// at 1 would look neither new nor increased.
	zeroFor = 10 * time.Minute
)

// Counter counts events by namespace. A series starts with its first event, at 1, which increase() does not show.
// A query must therefore add the series that are new, as the shipped alerts do.
type Counter struct {
	family
	clock clock.PassiveClock

	mu    sync.Mutex
	named map[key]*tally
	// lasting are the series with no namespace, and those of Other.
	lasting map[key]float64
}

type tally struct {
	// served is the count at the latest scrape.
	count, served float64
	// latest is the time of the last event, and zeroed that of the last reset.
	latest, zeroed time.Time
}

// NewCounter takes the label of the namespace first. Register the result with CustomMustRegister.
func NewCounter(name, help string, labels ...string) *Counter {
	return &Counter{family: newFamily(metrics.CounterValue, name, help, labels), clock: clock.RealClock{},
		named: map[key]*tally{}, lasting: map[key]float64{}}
}

// Declare serves a series with no namespace from the start, so that a sum is zero and not absent.
func (c *Counter) Declare(values ...string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lasting[keyOf("", values)] += 0
}

// Inc counts one event. With the empty namespace, the values must come from a fixed set.
func (c *Counter) Inc(namespace string, values ...string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	k := keyOf(namespace, values)
	if namespace == "" {
		c.lasting[k]++
		return
	}
	if c.named[k] == nil {
		if len(c.named) == MostSeries {
			c.dropQuietest()
		}
		c.named[k] = &tally{}
	}
	c.named[k].count++
	c.named[k].latest = c.clock.Now()
}

// dropQuietest moves the events that no scrape has seen under Other, so that a sum loses none.
func (c *Counter) dropQuietest() {
	var quietest key
	var found *tally
	for k, t := range c.named {
		if found == nil || t.latest.Before(found.latest) {
			quietest, found = k, t
		}
	}
	delete(c.named, quietest)
	if unseen := found.count - found.served; unseen > 0 {
		c.lasting[quietest.underOther(c.lasting)] += unseen
	}
}

// CollectWithStability implements metrics.StableCollector. It also ends the series that have been quiet.
func (c *Counter) CollectWithStability(out chan<- metrics.Metric) { c.serve(out, c.scrape()) }

func (c *Counter) scrape() map[key]float64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	values := maps.Clone(c.lasting)
	for k, t := range c.named {
		switch {
		case t.count == 0 && c.clock.Since(t.zeroed) > zeroFor:
			delete(c.named, k)
			continue
		case t.count > 0 && t.served == t.count && c.clock.Since(t.latest) > QuietFor:
			t.count, t.zeroed = 0, c.clock.Now()
		}
		values[k], t.served = t.count, t.count
	}
	return values
}
