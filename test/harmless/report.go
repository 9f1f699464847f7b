package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"text/tabwriter"
	"time"
)

// A report prints each story that fails, and counts what the run has covered.
type report struct {
	options
	began time.Time

	mu             sync.Mutex
	played, parted int
	failed         []int
	byEpisode      map[string]*tally
}

// A tally counts the steps that were compared, what happened in them under stock, and the harms.
type tally struct{ steps, evictions, rejections, harms int }

func newReport(o options) *report {
	r := &report{options: o, began: time.Now(), byEpisode: map[string]*tally{}}
	for _, e := range episodes {
		r.byEpisode[e.name] = &tally{}
	}
	return r
}

func (r *report) logf(format string, args ...any) {
	elapsed := int(time.Since(r.began).Seconds())
	fmt.Printf("[%2d:%02d] %s\n", elapsed/60, elapsed%60, fmt.Sprintf(format, args...))
}

func (r *report) passed(s *story, compared int, last room) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.verbose || r.story > 0 {
		r.logf("story %d holds:\n%s  After step %d under Headroom, the node holds %s.\n", s.number, s.tell(nil), compared, last)
	}
	if compared < len(s.steps) {
		r.parted++
	}
	r.count(s.steps[:compared])
}

func (r *report) harmed(s *story, compared int, h harm) {
	r.mu.Lock()
	defer r.mu.Unlock()
	command := fmt.Sprintf("make harmless SEED=%d STORY=%d", r.seed, s.number)
	if r.programs != "" {
		command += " PREBUILT=" + r.programs
	}
	r.logf("story %d FAILS, in its episode %q:\n%s        Headroom: %v\n%s  To replay it alone: %s\n",
		s.number, h.step.episode, s.tell(h.step), h.error, indent(h.pods), command)
	r.failed = append(r.failed, s.number)
	r.byEpisode[h.step.episode].harms++
	r.count(s.steps[:compared+1])
}

func (r *report) count(steps []*step) {
	for _, s := range steps {
		t := r.byEpisode[s.episode]
		t.steps, t.evictions, t.rejections = t.steps+1, t.evictions+len(s.victims), t.rejections+len(s.rejected)
	}
	if r.played++; r.played%20 == 0 {
		r.logf("%d stories played", r.played)
	}
}

// summarise prints the counts, and returns an error if any story failed.
func (r *report) summarise() error {
	r.logf("%d stories played, of which %d ended early because the two sides had come to differ harmlessly\n", r.played, r.parted)
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "EPISODE\tSTEPS\tSTOCK'S EVICTIONS\tSTOCK'S REJECTED WORKLOADS\tHARMS")
	for _, e := range episodes {
		t := r.byEpisode[e.name]
		fmt.Fprintf(table, "%s\t%d\t%d\t%d\t%d\n", e.name, t.steps, t.evictions, t.rejections, t.harms)
	}
	if err := table.Flush(); err != nil || len(r.failed) == 0 {
		return err
	}
	slices.Sort(r.failed)
	return fmt.Errorf("Headroom did worse than stock in stories %v", r.failed)
}

func indent(lines []string) string {
	var text strings.Builder
	for _, line := range lines {
		fmt.Fprintf(&text, "          %s\n", line)
	}
	return text.String()
}
