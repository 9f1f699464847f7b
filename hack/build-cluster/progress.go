package main

import (
	"fmt"
	"io"
	"sync"
	"time"
)

// A log gets a line for each tenth of the work, but not more often than this.
const logInterval = 30 * time.Second

// progress keeps one line up to date on a terminal, and writes a few lines to a log. It says nothing
// unless there is work to do.
type progress struct {
	out      io.Writer
	terminal bool
	cores    int
	now      func() time.Time

	mu      sync.Mutex
	modules int
	// Work is measured in the plan's costs. The current step is not yet part of done.
	total, done, step  time.Duration
	activity           string
	began, stepBegan   time.Time
	shownAt            time.Time
	shownTenth         int
	shownModules, over bool
}

func (p *progress) downloading() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.modules++
}

func (p *progress) begin(total time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.total, p.activity, p.began, p.stepBegan = total, "Starting", p.now(), p.now()
}

// working counts the last step as done, and starts the next.
func (p *progress) working(activity string, cost time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.done += p.step
	p.activity, p.step, p.stepBegan = activity, cost, p.now()
}

func (p *progress) show() {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.over:
	case p.total > 0:
		done, left := p.estimate()
		tenth := int(10 * done / p.total)
		if p.terminal || p.shownAt.IsZero() || (tenth > p.shownTenth && p.now().Sub(p.shownAt) >= logInterval) {
			p.print(fmt.Sprintf("%s: %d%% done, %s", p.activity, 100*done/p.total, timeLeft(left)))
			p.shownAt, p.shownTenth = p.now(), tenth
		}
	case p.modules > 0 && p.terminal:
		p.print(fmt.Sprintf("Downloading Go modules: %d so far", p.modules))
	case p.modules > 0 && !p.shownModules:
		p.print("Downloading Go modules...")
		p.shownModules = true
	}
}

// estimate starts from the plan's costs shared among the cores, and goes over to the pace that it has seen.
func (p *progress) estimate() (done, left time.Duration) {
	// The first packages are not typical, so the expected pace counts as if it had been seen for a tenth of the build.
	trust := p.total / time.Duration(10*p.cores)
	pace := (p.done + trust*time.Duration(p.cores)).Seconds() / (p.stepBegan.Sub(p.began) + trust).Seconds()
	// A long step counts as it goes, but never in full before it has ended.
	done = p.done + min(time.Duration(pace*float64(p.now().Sub(p.stepBegan))), p.step*9/10)
	return done, time.Duration(float64(p.total-done) / pace)
}

func timeLeft(left time.Duration) string {
	switch minutes := int(left.Round(time.Minute).Minutes()); {
	case left < time.Minute:
		return "under a minute left"
	case minutes == 1:
		return "about a minute left"
	default:
		return fmt.Sprintf("about %d minutes left", minutes)
	}
}

const clearLine = "\r\x1b[K"

func (p *progress) print(line string) {
	if p.terminal {
		fmt.Fprint(p.out, clearLine, line)
	} else {
		fmt.Fprintln(p.out, line)
	}
}

// end leaves the cursor at the start of an empty line.
func (p *progress) end(built bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.over = true
	if p.terminal && (p.total > 0 || p.modules > 0) {
		p.print("")
	}
	if built && p.total > 0 {
		fmt.Fprintf(p.out, "Built in %s.\n", p.now().Sub(p.began).Round(time.Second))
	}
}
