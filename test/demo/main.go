// Command demo plays the same failures against the stock scheduler and against Headroom, each in an
// embedded cluster of its own, and prints what it measured. With -playground it leaves one cluster up.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
)

func main() {
	playground := flag.Bool("playground", false, "set the scenes on a cluster with Headroom, and leave it up until interrupted")
	span := flag.Duration("span", 20*time.Second, "how long each failure lasts before it is measured")
	picture := flag.String("picture", "", "also draw the results in this SVG `file`")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	var err error
	if *playground {
		err = runPlayground(ctx)
	} else {
		err = runDemo(ctx, *span, *picture)
	}
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

// A result is how one scene ended on each side.
type result struct {
	scene           scene
	stock, headroom outcome
}

func runDemo(ctx context.Context, span time.Duration, picture string) error {
	stock, headroom := &side{}, &side{headroom: true}
	defer stock.close()
	defer headroom.close()
	both := []*side{stock, headroom}

	fmt.Println("Starting two clusters, one with the stock scheduler and one with Headroom...")
	if err := each(ctx, both, (*side).start); err != nil {
		return err
	}
	fmt.Println("Starting real kubelets on invented machines...")
	if err := each(ctx, both, (*side).prepare); err != nil {
		return err
	}
	fmt.Printf("Playing %d failures on both, for %s...\n", len(scenes), span)
	if err := each(ctx, both, (*side).play); err != nil {
		return err
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(span):
	}
	if err := each(ctx, both, (*side).measure); err != nil {
		return err
	}
	var results []result
	for i, scene := range scenes {
		results = append(results, result{scene, stock.stages[i].outcome, headroom.stages[i].outcome})
		printScene(os.Stdout, i+1, results[i])
	}
	fmt.Println("\nTo look around such a cluster with kubectl: make playground")
	if picture == "" {
		return nil
	}
	return os.WriteFile(picture, draw(results, span), 0o644)
}

// each does a step for all items at once, and gives up at the first error.
func each[T any](ctx context.Context, items []T, step func(T, context.Context) error) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, item := range items {
		group.Go(func() error { return step(item, ctx) })
	}
	return group.Wait()
}
