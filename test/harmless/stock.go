package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
)

// An author writes a story by playing it under the stock scheduler. Once the story has ended, its methods do nothing.
//
// It keeps luck out of every step: at most one workload waits for room, so that no two compete for it.
type author struct {
	*stage
	story   *story
	episode string
	ended   bool
	err     error

	// parked is a workload whose pods the kubelet rejects. Its controller would replace them without end, so the author
	// deletes it, and creates it again whenever room may have come free. Under Headroom it simply stays.
	parked *workload
	// priorities are those below the top that no workload has had yet.
	priorities []int
	created    int
}

func write(ctx context.Context, st *stage, s *story) error {
	a := &author{stage: st, story: s, priorities: s.random.Perm(int(topPriority))}
	for _, e := range s.plan {
		a.episode = e.name
		a.makeRoom(ctx)
		e.write(ctx, a)
	}
	return a.err
}

// do takes one step, and then deletes what has no further part in the story.
func (a *author) do(ctx context.Context, action action) {
	if a.ended {
		return
	}
	s := &step{episode: a.episode, action: action, running: map[string]int{}}
	if err := a.play(ctx, s); err != nil {
		a.ended, a.err = true, fmt.Errorf("%s: %w", action, err)
		return
	}
	if a.now.overdrawn {
		a.ended = true
		return
	}
	a.story.steps = append(a.story.steps, s)
	if c, ok := action.(create); ok && c.preempts && !c.pinned && slices.Contains(s.rejected, c.name) {
		// Headroom may now evict other pods and run this one, so the sides have nothing more in common.
		a.ended = true
	} else if spent := a.spent(s); len(spent) > 0 {
		a.do(ctx, remove{names: spent})
	} else {
		s.room = a.now.room.String()
	}
}

func (a *author) play(ctx context.Context, s *step) error {
	before := a.now
	if r, ok := s.action.(remove); ok && a.parked != nil && slices.Contains(r.names, a.parked.name) {
		a.parked = nil
	}
	err := s.action.take(ctx, a.stage)
	if s.denied = errors.As(err, &denial{}); err != nil && !s.denied {
		return err
	}
	if c, ok := s.action.(create); ok && c.slowVictims {
		if err := a.settle(ctx, s); err != nil {
			return err
		}
		a.finishStops()
	}
	if err := a.settle(ctx, s); err != nil {
		return err
	}
	if w := a.parked; w != nil && len(s.rejected) == 0 && mayFreeRoom(s.action) {
		a.parked = nil
		if err := (create{workload: *w}).take(ctx, a.stage); err != nil {
			return err
		}
		if err := a.settle(ctx, s); err != nil {
			return err
		}
	}
	for name, w := range a.workloads {
		s.running[name] = a.now.running(w)
	}
	s.victims = a.now.victimsSince(before)
	return nil
}

func mayFreeRoom(a action) bool {
	switch a.(type) {
	case remove, finishStops, resize:
		return true
	}
	return false
}

// settle waits until the stock scheduler has no more to do. It deletes a workload as soon as one of its pods is rejected.
func (a *author) settle(ctx context.Context, s *step) error {
	return a.await(ctx, func(now *snapshot) error {
		for _, name := range a.names() {
			if !now.rejected.Has(a.attempt(name)) {
				continue
			}
			// Only a workload that held no room leaves the node as it is under Headroom.
			if w := a.workloads[name]; w.kind != barePod && w.replicas == 1 && w.revision == 0 && a.parked == nil {
				a.parked = &w
			}
			s.rejected = append(s.rejected, name)
			if err := (remove{names: []string{name}}).take(ctx, a.stage); err != nil {
				return final{err}
			}
		}
		if err := a.unsettled(now); err != nil {
			return err
		}
		return a.unscheduled(now)
	})
}

// unscheduled names a pod that the stock scheduler is going to bind.
func (a *author) unscheduled(now *snapshot) error {
	nominated := func(pod *v1.Pod) bool { return pod.Spec.NodeName == "" && pod.Status.NominatedNodeName != "" }
	if a.anyLingers(now) && slices.ContainsFunc(now.pods, nominated) {
		return nil // the free room is the preemptor's, which waits for its victims
	}
	for _, name := range a.names() {
		w, room := a.workloads[name], now.room
		pods := now.podsOf(name)
		i := slices.IndexFunc(pods, func(pod *v1.Pod) bool { return pod.Spec.NodeName == "" })
		if i < 0 {
			continue
		}
		if w.preempts {
			room = room.without(w.priority)
		}
		if room.schedules(w.demand(a.machine)) {
			return fmt.Errorf("pod %s has room, and is not bound", pods[i].Name)
		}
	}
	return nil
}

// waiting lists the workloads that lack pods.
func (a *author) waiting() []string {
	names := slices.DeleteFunc(a.names(), func(name string) bool {
		return a.now.running(a.workloads[name]) == a.workloads[name].replicas
	})
	if a.parked != nil {
		names = append(names, a.parked.name)
	}
	return names
}

// spent lists what must be deleted after a step: all that lacks pods, unless that is one workload which only waits for room.
func (a *author) spent(s *step) []string {
	waiting := a.waiting()
	names := slices.Compact(slices.Sorted(slices.Values(slices.Concat(waiting, s.rejected))))
	if c, ok := s.action.(create); ok && s.denied {
		return append(names, c.name)
	}
	if len(names) == 1 && len(waiting) == 1 && a.mayWait(names[0]) {
		return nil
	}
	return names
}

func (a *author) mayWait(name string) bool {
	w, exists := a.workloads[name]
	if !exists {
		w = *a.parked
	}
	// A controller that quota has stopped tries again at ever longer intervals, and a parked workload is not charged.
	_, limited := a.limits[w.tenant]
	lost := w.kind == barePod && len(a.now.podsOf(name)) == 0
	return !limited && !lost && w.revision == 0 && (!w.preempts || w.pinned)
}
