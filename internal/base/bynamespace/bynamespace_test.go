package bynamespace

import (
	"fmt"
	"maps"
	"testing"
	"time"

	"k8s.io/component-base/metrics"
	clocktesting "k8s.io/utils/clock/testing"
)

// scraper returns how to read a metric's series, by "namespace/reason".
func scraper(t *testing.T, metric metrics.StableCollector) func() map[string]float64 {
	registry := metrics.NewKubeRegistry()
	registry.CustomMustRegister(metric)
	return func() map[string]float64 {
		families, err := registry.Gather()
		if err != nil {
			t.Fatal(err)
		}
		series := map[string]float64{}
		for _, family := range families {
			for _, m := range family.Metric {
				series[m.Label[0].GetValue()+"/"+m.Label[1].GetValue()] = m.GetCounter().GetValue() + m.GetGauge().GetValue()
			}
		}
		return series
	}
}

func sum(series map[string]float64) (total float64) {
	for _, value := range series {
		total += value
	}
	return total
}

func newTestCounter(t *testing.T) (*Counter, *clocktesting.FakeClock, func() map[string]float64) {
	c, clock := NewCounter("events_total", "Events.", "namespace", "reason"), clocktesting.NewFakeClock(time.Now())
	c.clock = clock
	c.Declare("known")
	return c, clock, scraper(t, c)
}

func TestAQuietNamespaceLosesItsSeriesOnceItHasBeenScraped(t *testing.T) {
	c, clock, scrape := newTestCounter(t)
	c.Inc("quiet", "known")
	c.Inc("busy", "known")
	clock.Step(QuietFor + time.Second)
	c.Inc("busy", "known")
	for _, want := range []map[string]float64{{"/known": 0, "quiet/known": 1, "busy/known": 2}, {"/known": 0, "quiet/known": 0, "busy/known": 2},
		{"/known": 0, "quiet/known": 0, "busy/known": 2}, {"/known": 0, "busy/known": 2}} {
		if got := scrape(); !maps.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
		clock.Step(zeroFor/2 + time.Second)
	}
}

// An alert sees an event only if the last sample before it was lower, however long ago that was.
func TestARepeatedEventAlwaysShowsAsARise(t *testing.T) {
	for gap := 1; gap < 120; gap++ {
		c, clock, scrape := newTestCounter(t)
		c.Inc("team", "known")
		var last float64
		for range gap {
			if value, served := scrape()["team/known"]; served {
				last = value
			}
			clock.Step(time.Minute)
		}
		c.Inc("team", "known")
		if got := scrape()["team/known"]; got != last+1 {
			t.Errorf("after %d minutes the series goes from %v to %v", gap, last, got)
		}
	}
}

func TestAFloodOfNamespacesIsBoundedAndLosesNoEvent(t *testing.T) {
	c, clock, scrape := newTestCounter(t)
	const flood = 3 * MostSeries
	for i := range flood {
		clock.Step(time.Second)
		c.Inc(fmt.Sprint("n", i), []string{"known", fmt.Sprint("invented-", i)}[i%2])
		c.Inc("storm", "known")
	}
	c.Inc("new", "known")
	got := scrape()
	if len(got) != MostSeries+3 || sum(got) != 2*flood+1 || got["storm/known"] != flood || got["new/known"] != 1 || got["_other/known"] == 0 {
		t.Errorf("%d series sum to %v, with %v for the storm and %v for the newest", len(got), sum(got), got["storm/known"], got["new/known"])
	}
	c.Inc("newer", "known")
	if again := scrape(); again["_other/known"]+again["_other/_other"] != got["_other/known"]+got["_other/_other"] {
		t.Error("events that had been scraped were counted again")
	}
}

func TestAGaugeNamesTheNewestAndKeepsItsSum(t *testing.T) {
	g := NewGauge("held", "Held.", "namespace", "reason")
	scrape := scraper(t, g)
	setOld := func(value float64) {
		for i := range MostSeries {
			g.Set(value, fmt.Sprint("n", i), "full")
		}
	}
	setOld(9)
	g.Set(1, "new", "full")
	setOld(10)
	if got := scrape(); len(got) != MostSeries+2 || sum(got) != 10*MostSeries+1 || got["new/full"] != 1 || got["_other/full"] != 10 || got["n0/full"] != 0 {
		t.Errorf("%d series sum to %v, with %v for the newest", len(got), sum(got), got["new/full"])
	}
	setOld(0)
	g.Set(0, "new", "full")
	if got := scrape(); !maps.Equal(got, map[string]float64{"/full": 0}) {
		t.Errorf("with nothing held there is %v", got)
	}
}
