package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"headroom.internal/headroom/test/cluster"
)

// A life is one run of a process in one role. A standby that takes over rightly grows.
type life struct {
	pid     int
	leading bool
}

// A level is what a process holds. The agent has no Go metrics, so it has no count of goroutines,
// and its memory is its anonymous resident set in place of its live heap.
type level struct{ goroutines, files, memory int }

// The slack covers idle connections, and upstream's caches of recent Events and tokens.
func (l level) exceeds(first level) bool {
	return l.goroutines > first.goroutines+15 || l.files > first.files+8 || l.memory > first.memory+first.memory/4+8*cluster.Mi
}

func (l level) String() string {
	text := fmt.Sprintf("%.1f MiB, %d files", float64(l.memory)/cluster.Mi, l.files)
	if l.goroutines > 0 {
		text += fmt.Sprintf(", %d goroutines", l.goroutines)
	}
	return text
}

// compareLevels holds each of Headroom's processes to the level that it had when the cluster was first empty in its life.
func (s *soak) compareLevels(ctx context.Context) error {
	processes := append(slices.Clone(s.schedulers), s.guard)
	for _, n := range s.informed {
		processes = append(processes, n.agent)
	}
	for _, p := range processes {
		err := cluster.Poll(ctx, p.Name+" to return to its level", func(ctx context.Context) error {
			who, now, err := s.measure(ctx, p)
			first, known := s.levels[who]
			switch {
			case err != nil:
				return err
			case !known:
				s.levels[who] = now
			case now.exceeds(first):
				return fmt.Errorf("it had %v, and has %v", first, now)
			default:
				s.tally.count("levels compared")
				s.logf("  %s had %v, and has %v", p.Name, first, now)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *rig) measure(ctx context.Context, p *cluster.Process) (life, level, error) {
	pid := p.PID()
	if slices.Contains(r.schedulers, p) {
		if _, err := p.Get(ctx, "/debug/pprof/heap?gc=1"); err != nil {
			return life{}, level{}, err
		}
	}
	metrics, metricsErr := p.Metrics(ctx)
	files, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
	if err := errors.Join(metricsErr, err); err != nil {
		return life{}, level{}, err
	}
	l := level{goroutines: int(metrics.Sum("go_goroutines", nil)), files: len(files), memory: int(metrics.Sum("go_gc_heap_live_bytes", nil))}
	if l.memory == 0 {
		l.memory, err = anonymousMemory(pid)
	}
	return life{pid, leads(metrics)}, l, err
}

func anonymousMemory(pid int) (int, error) {
	data, err := os.ReadFile(fmt.Sprintf("/proc/%d/statm", pid))
	if err != nil {
		return 0, err
	}
	var size, resident, shared int
	_, err = fmt.Sscan(string(data), &size, &resident, &shared)
	return (resident - shared) * os.Getpagesize(), err
}
