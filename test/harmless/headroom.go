package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// A harm is a step in which Headroom did worse than the stock scheduler.
type harm struct {
	step *step
	pods []string
	error
}

// replay plays a story under Headroom, and returns how many steps were compared. It stops early, with no error,
// if the two nodes come to differ in a way that is no harm, since later steps would then not start alike.
func replay(ctx context.Context, st *stage, s *story) (compared int, err error) {
	for i, step := range s.steps {
		if err := replayStep(ctx, st, step); err != nil {
			return i, err
		}
		if st.now.overdrawn || step.room != "" && step.room != st.now.room.String() {
			return i + 1, nil
		}
	}
	return len(s.steps), nil
}

func replayStep(ctx context.Context, st *stage, s *step) error {
	due := dueFor(s, st.now)
	harmed := func(err error) error { return harm{s, st.now.describePods(), err} }
	if err := s.action.take(ctx, st); err != nil {
		var d denial
		if !errors.As(err, &d) {
			return err
		}
		if !s.denied && due.running[d.workload] > 0 {
			return harmed(fmt.Errorf("stock runs %s, but the request is denied: %w", d.workload, err))
		}
	}
	check := func(now *snapshot) error {
		if now.overdrawn {
			return nil
		}
		if err := due.excessEvictions(now); err != nil {
			return final{err}
		}
		if st.anyLingers(now) && due.slowVictims {
			return st.unsettled(now)
		}
		if err := due.missingPods(now, st.workloads); err != nil {
			return err
		}
		return st.unsettled(now)
	}
	if due.slowVictims {
		if err := st.await(ctx, check); err != nil {
			return harmed(err)
		}
		st.finishStops()
	}
	if err := st.await(ctx, check); err != nil {
		return harmed(err)
	}
	return nil
}

// A due is what Headroom must achieve in one step.
type due struct {
	before    *snapshot
	running   map[string]int
	evictions int
	// forZones is set if stock failed to run a preemptor for which evictions can clear a zone.
	// Headroom must then run it, and its victims need to come back only where there is room.
	forZones    bool
	slowVictims bool
}

func dueFor(s *step, before *snapshot) due {
	d := due{before: before, running: maps.Clone(s.running), evictions: len(s.victims)}
	if u, ok := s.action.(update); ok && s.running[u.name] < u.replicas {
		delete(d.running, u.name) // the guard may deny a rollout that cannot finish
	}
	c, ok := s.action.(create)
	d.slowVictims = c.slowVictims
	if ok && c.preempts && !c.pinned && slices.Contains(s.rejected, c.name) {
		d.evictions = before.room.evictionsCalledFor(c.demand(before.room.machine), c.priority)
		if d.forZones = d.evictions > 0; d.forZones {
			d.running[c.name] = 1
		}
	}
	return d
}

func (d due) excessEvictions(now *snapshot) error {
	if victims := now.victimsSince(d.before); len(victims) > d.evictions {
		return fmt.Errorf("%d pods were evicted (%s), where %d will do", len(victims), strings.Join(victims, ", "), d.evictions)
	}
	return nil
}

func (d due) missingPods(now *snapshot, workloads map[string]workload) error {
	victims := now.victimsSince(d.before)
	for _, name := range slices.Sorted(maps.Keys(d.running)) {
		w := workloads[name]
		got, want := now.running(w), d.running[name]
		if got >= want {
			continue
		}
		if d.forZones && slices.Contains(victims, name) && (w.kind == barePod || !now.room.runs(w.demand(now.room.machine))) {
			continue
		}
		return fmt.Errorf("%s has %d pods running, and should have %d", name, got, want)
	}
	return nil
}
