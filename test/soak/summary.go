package main

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"
	"time"
)

// A tally counts what a run has done. It is safe for concurrent use.
type tally struct {
	mu        sync.Mutex
	counts    map[string]int
	takeovers []time.Duration
}

func (t *tally) count(what string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.counts == nil {
		t.counts = map[string]int{}
	}
	t.counts[what]++
}

func (t *tally) tookOver(after time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.takeovers = append(t.takeovers, after)
}

func (s *soak) summarise(out io.Writer) {
	line := func(count int, what string) { fmt.Fprintf(out, "%7d  %s\n", count, what) }
	fmt.Fprintf(out, "\nIn %s:\n", time.Since(s.began).Round(time.Second))
	for _, what := range slices.Sorted(maps.Keys(s.tally.counts)) {
		line(s.tally.counts[what], what)
	}
	if took := s.tally.takeovers; len(took) > 0 {
		line(len(took), fmt.Sprintf("takeovers, the slowest in %.1fs with a Lease of %s", slices.Max(took).Seconds(), leaderLease))
	}
	v := s.journal.audit(time.Now())
	line(v.placed, fmt.Sprintf("pods placed by Headroom, %d of them when nothing would have excused a rejection", v.strict))
	for _, c := range slices.Sorted(maps.Keys(v.causes)) {
		line(v.causes[c], "of them rejected: "+string(c))
	}
	line(v.others[byStock], "rejections of the stock scheduler's pods")
	line(v.others[byNodeName], "rejections of pinned pods")
}
