package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	// calm is the churn before a round's faults, in which nothing but a race excuses a rejection.
	calm = 8 * time.Second
	// An outage excuses every node for a minute, so it must be rare.
	roundsPerOutage = 10
	faultsPerRound  = 2
)

// A phase is a share of the run. The later ones spare Headroom's processes, so that a leak has time to show.
type phase struct {
	name  string
	share float64
	// The first round has the opening faults, so that even the shortest run has every kind. The others draw from the pool.
	opening, pool []*fault
	outages       bool
}

var phases = []phase{
	{
		name: "crashes", share: 0.5, outages: true,
		opening: []*fault{leaderKilled, guardKilled, agentKilled, kubeletKilled},
		pool:    []*fault{leaderKilled, guardKilled, agentKilled, kubeletKilled, factsStale, deviceFlaps, pluginFails},
	},
	{
		name: "node faults", share: 0.3,
		opening: []*fault{factsStale, deviceFlaps, pluginFails},
		pool:    []*fault{kubeletKilled, factsStale, deviceFlaps, pluginFails},
	},
	{
		name: "outages", share: 0.2, outages: true,
		opening: []*fault{apiServerKilled, deviceFlaps},
		pool:    []*fault{kubeletKilled, factsStale, deviceFlaps, pluginFails},
	},
}

func (p phase) draw(round int, random *rand.Rand) (faults []*fault) {
	if round == 0 {
		return p.opening
	}
	for _, i := range random.Perm(len(p.pool))[:faultsPerRound] {
		faults = append(faults, p.pool[i])
	}
	if p.outages && round%roundsPerOutage == 0 {
		faults = append(faults, apiServerKilled)
	}
	return faults
}

func (s *soak) play(ctx context.Context, duration time.Duration) error {
	end := time.Now()
	for i, p := range phases {
		end = end.Add(time.Duration(p.share * float64(duration)))
		for round := 0; round == 0 || time.Now().Before(end); round++ {
			random := s.random(i, round, 0)
			faults := p.draw(round, random)
			s.logf("%s, round %d: %s", p.name, round+1, describe(faults))
			if err := s.round(ctx, faults, random, s.random(i, round, 1)); err != nil {
				return err
			}
		}
		s.logf("emptying the cluster, and comparing levels")
		if err := s.drain(ctx); err != nil {
			return err
		}
		if err := s.compareLevels(ctx); err != nil {
			return err
		}
	}
	verdict := s.journal.audit(time.Now())
	if verdict.placed == 0 {
		return errors.New("Headroom placed no pod")
	}
	return verdict.err()
}

func describe(faults []*fault) string {
	var names []string
	for _, f := range faults {
		names = append(names, f.name)
	}
	return strings.Join(names, ", ")
}

func (s *soak) round(ctx context.Context, faults []*fault, forFaults, forChurn *rand.Rand) error {
	churning, stop := context.WithCancel(ctx)
	var churn sync.WaitGroup
	churn.Go(func() { s.churn(churning, forChurn) })
	sleep(ctx, calm)
	err := s.inject(ctx, faults, forFaults)
	stop()
	churn.Wait()
	// A cluster in a storm never settles, and the audit says why sooner.
	if err := errors.Join(s.journal.audit(time.Now()).err(), err); err != nil {
		return err
	}
	if err := s.settle(ctx); err != nil {
		return errors.Join(s.journal.audit(time.Now()).err(), err)
	}
	s.tally.count("rounds")
	return s.sweepEndedPods(ctx)
}

// inject plays the faults of the control plane in turn, and beside them each other fault on a node of its own.
func (s *soak) inject(ctx context.Context, faults []*fault, random *rand.Rand) error {
	lanes, nodes := map[*node][]func(context.Context) error{}, random.Perm(len(s.informed))
	for _, f := range faults {
		t, delay := target{random: rand.New(rand.NewPCG(random.Uint64(), 0))}, between(random, 0, 2)
		if f.onNode {
			t.node, nodes = s.informed[nodes[0]], nodes[1:]
		}
		lanes[t.node] = append(lanes[t.node], func(ctx context.Context) error {
			sleep(ctx, delay)
			s.tally.count("fault: " + f.name)
			if err := f.inject(s, ctx, t); err != nil {
				return fmt.Errorf("%s: %w", f.name, err)
			}
			return nil
		})
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, lane := range lanes {
		group.Go(func() error {
			for _, step := range lane {
				if err := step(ctx); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}

// between is a time of at least from seconds, and less than to.
func between(random *rand.Rand, from, to float64) time.Duration {
	return time.Duration((from + random.Float64()*(to-from)) * float64(time.Second))
}
