package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	"k8s.io/klog/v2"

	"headroom.internal/headroom/test/cluster"
)

type options struct {
	seed           uint64
	stories, story int
	nodes          int
	programs       string
	patience       time.Duration
	verbose        bool
}

func main() {
	var o options
	flag.Uint64Var(&o.seed, "seed", 1, "seeds the stories")
	flag.IntVar(&o.stories, "stories", 21, "how many stories to play")
	flag.IntVar(&o.story, "story", 0, "play only the story of this number, and print it")
	flag.IntVar(&o.nodes, "nodes", 12, "about how many nodes each cluster has, and so how many stories it plays at once")
	flag.StringVar(&o.programs, "programs", "", "a folder with Headroom's programs, to test in place of this checkout's")
	flag.DurationVar(&o.patience, "patience", cluster.Patience, "how long Headroom may take over one step")
	flag.BoolVar(&o.verbose, "v", false, "print every story")
	flag.Parse()
	if flag.NArg() > 0 || o.stories < 1 || o.story < 0 || o.nodes < 1 || o.patience <= 0 {
		flag.Usage()
		os.Exit(2)
	}
	klog.SetLogger(logr.Discard()) // The watches break when the clusters close.

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx, o)
	stop()
	if err != nil {
		fmt.Printf("\nFAILED with seed %d: %v\n", o.seed, err)
		os.Exit(1)
	}
	fmt.Printf("\nPassed with seed %d.\n", o.seed)
}

func run(ctx context.Context, o options) (err error) {
	stories := o.chosen()
	r := newReport(o)
	var stock, headroom side
	defer func() { err = errors.Join(err, stock.close(), headroom.close()) }()

	r.logf("starting two clusters")
	counts := nodesFor(stories, o.nodes)
	var starting errgroup.Group
	starting.Go(func() error { return stock.startStock(ctx, counts) })
	starting.Go(func() error { return headroom.startHeadroom(ctx, o.programs, counts) })
	if err := starting.Wait(); err != nil {
		return err
	}

	r.logf("playing %d stories", len(stories))
	playing, ctx := errgroup.WithContext(ctx)
	for _, s := range stories {
		playing.Go(func() error {
			if err := compare(ctx, s, &stock, &headroom, r); err != nil {
				return fmt.Errorf("story %d: %w", s.number, err)
			}
			return nil
		})
	}
	return errors.Join(cmp.Or(playing.Wait(), stock.crash(), headroom.crash()), r.summarise())
}

func (o options) chosen() (stories []*story) {
	if o.story > 0 {
		return []*story{newStory(o.seed, o.story)}
	}
	for i := range o.stories {
		stories = append(stories, newStory(o.seed, i+1))
	}
	return stories
}

// nodesFor shares the nodes out among the machines as the stories need them.
func nodesFor(stories []*story, nodes int) map[*machine]int {
	counts := map[*machine]int{}
	for _, s := range stories {
		counts[s.machine]++
	}
	for m, count := range counts {
		counts[m] = min(count, max(1, (count*nodes+len(stories)/2)/len(stories)))
	}
	return counts
}

// compare plays a story on both sides. It reports a harm, and returns only the errors that stop the run.
func compare(ctx context.Context, s *story, stock, headroom *side, r *report) error {
	st, err := stock.stage(ctx, s, cluster.Patience)
	if err != nil {
		return err
	}
	if err := write(ctx, st, s); err != nil {
		return fmt.Errorf("under the stock scheduler: %w\n%s%s", err, s.tell(nil), indent(st.now.describePods()))
	}
	if err := st.leave(ctx); err != nil {
		return err
	}

	if st, err = headroom.stage(ctx, s, r.patience); err != nil {
		return err
	}
	compared, err := replay(ctx, st, s)
	var h harm
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.As(err, &h):
		r.harmed(s, compared, h)
	case err != nil:
		return err
	default:
		r.passed(s, compared, st.now.room)
	}
	return st.leave(ctx)
}
