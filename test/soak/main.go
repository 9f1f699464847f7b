package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	"k8s.io/klog/v2"
)

func main() {
	duration := flag.Duration("duration", 30*time.Minute, "how long to start new rounds; each phase plays at least one")
	seed := flag.Uint64("seed", 1, "seeds the churn and the faults")
	mode := flag.String("mode", "enforce", "the mode of NodeAdmission and RejectionBackoff; off shows that the checks can fail")
	flag.Parse()
	klog.SetLogger(logr.Discard()) // Connections are broken on purpose.

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx, *duration, *seed, *mode)
	stop()
	if err != nil {
		fmt.Printf("\nFAILED with seed %d: %v\n", *seed, err)
		os.Exit(1)
	}
	fmt.Printf("\nPassed with seed %d.\n", *seed)
}

// A soak is one run.
type soak struct {
	*rig
	seed    uint64
	began   time.Time
	journal *journal
	levels  map[life]level
	tally   tally
}

func run(ctx context.Context, duration time.Duration, seed uint64, mode string) (err error) {
	s := &soak{rig: &rig{}, seed: seed, began: time.Now(), journal: newJournal(), levels: map[life]level{}}
	defer func() { err = errors.Join(err, s.close()) }()
	s.logf("starting the cluster")
	if err := s.start(ctx, mode); err != nil {
		return err
	}

	group, ctx := errgroup.WithContext(ctx)
	background, stop := context.WithCancel(ctx)
	group.Go(func() error { return s.supervise(background) })
	group.Go(func() error { s.journal.follow(background, s.cluster.Client); return nil })
	group.Go(func() error { defer stop(); return s.play(ctx, duration) })
	err = group.Wait()
	s.summarise(os.Stdout)
	return err
}

func (s *soak) logf(format string, args ...any) {
	elapsed := int(time.Since(s.began).Seconds())
	fmt.Printf("[%2d:%02d] %s\n", elapsed/60, elapsed%60, fmt.Sprintf(format, args...))
}

// random gives each part of each round a stream of its own, so that the machine's speed changes no later choice.
func (s *soak) random(phase, round, part int) *rand.Rand {
	return rand.New(rand.NewPCG(s.seed, uint64(phase)<<48|uint64(round)<<8|uint64(part)))
}

// sleep tells whether the time passed before the context ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
