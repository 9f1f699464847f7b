package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"headroom.internal/headroom/test/cluster"
)

type scheduler string

const (
	stock    scheduler = "stock"
	headroom scheduler = "Headroom"
)

// gateLease keeps a scheduler on standby until it has started up, so that the measured part is all of the backlog
// and nothing else. No count of binds could mark that point: a scheduler decides well ahead of them.
const gateLease = "bench"

// schedulerConfig is the same for both, with a client that does not hold either back.
const schedulerConfig = `
profiles: [{schedulerName: default-scheduler}]
clientConnection: {qps: 5000, burst: 10000}
leaderElection: {leaderElect: true, resourceName: ` + gateLease + `, retryPeriod: 500ms, renewDeadline: 5m, leaseDuration: 10m}
`

// A sample is one run of one scheduler.
type sample struct {
	millisPerPod, podsPerSecond, peakMiB float64
}

// An observer works beside a scheduler from the moment it may begin.
type observer func(context.Context, *cluster.Process) error

// measure has a new scheduler work through a new backlog.
func (f *fleet) measure(ctx context.Context, s scheduler, w workload, pods int, observers ...observer) (sample, error) {
	version, err := f.replaceBacklog(ctx, w, pods)
	if err != nil {
		return sample{}, err
	}
	process, err := f.startOnStandby(ctx, s)
	if process != nil {
		defer process.Kill()
	}
	if err != nil {
		return sample{}, err
	}
	// Each run begins just after a collection, or chance would decide how many of them fall into it.
	if _, err := process.Get(ctx, "/debug/pprof/heap?gc=1"); err != nil {
		return sample{}, err
	}
	before, err := usageAtRest(ctx, process)
	if err != nil {
		return sample{}, err
	}

	var o outcome
	group, running := errgroup.WithContext(ctx)
	renewing, stopRenewing := context.WithCancel(running)
	defer stopRenewing()
	for _, observe := range observers {
		group.Go(func() error { return observe(running, process) })
	}
	group.Go(func() error { return f.renewLeases(renewing) })
	group.Go(func() (err error) {
		defer stopRenewing()
		o, err = f.awaitBacklog(running, w, pods, version)
		return err
	})
	group.Go(func() error { return f.Objects.Delete(running, gate()) })
	if err := group.Wait(); err != nil {
		return sample{}, fmt.Errorf("%w\n%s", err, process.LogTail(10))
	}

	after, err := usageAtRest(ctx, process) // it writes events after the last bind
	return sample{
		millisPerPod:  1000 * (after.cpu - before.cpu) / float64(pods),
		podsPerSecond: float64(pods-1) / max(o.last.Sub(o.first), time.Millisecond).Seconds(),
		peakMiB:       float64(after.VmHWM) / (1 << 20),
	}, errors.Join(err, check(s, w, f.machines, o))
}

func gate() *coordinationv1.Lease {
	return &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: gateLease}, Spec: heldForADay("the benchmark"),
	}
}

func (f *fleet) startOnStandby(ctx context.Context, s scheduler) (*cluster.Process, error) {
	if err := errors.Join(client.IgnoreNotFound(f.Objects.Delete(ctx, gate())), f.Objects.Create(ctx, gate())); err != nil {
		return nil, err
	}
	options := cluster.SchedulerOptions{Config: schedulerConfig, Args: []string{"--leader-elect=true"}, Admin: true}
	if s == stock {
		return f.StartStockScheduler(ctx, options)
	}
	process, err := f.StartScheduler(ctx, options)
	if err != nil {
		return process, err
	}
	return process, cluster.Poll(ctx, "the facts of every node to count", func(ctx context.Context) error {
		metrics, err := process.Metrics(ctx)
		live := metrics.Sum("headroom_node_reports", cluster.Labels{"source": "NodeFacts", "state": "live"})
		if err == nil && int(live) != len(f.machines) {
			err = fmt.Errorf("%.0f of %d do", live, len(f.machines))
		}
		return err
	})
}

// check fails a run that did not do the work that it stands for.
func check(s scheduler, w workload, machines []*machine, o outcome) error {
	lopsided := sets.New[string]()
	for _, m := range machines {
		if m.lopsided {
			lopsided.Insert(m.name)
		}
	}
	tempted := false
	for pod, node := range o.nodes {
		switch doomed := w.aligned && lopsided.Has(node); {
		case w.stuck && node != "":
			return fmt.Errorf("%s should fit nowhere, and was bound to %s", pod, node)
		case doomed && s == headroom:
			return fmt.Errorf("%s was bound to %s, whose facts show that it cannot be aligned there", pod, node)
		case doomed:
			tempted = true
		}
	}
	if w.aligned && s == stock && !tempted {
		return errors.New("no pod went to a node that cannot align it, so Headroom's avoiding those would prove nothing; use more pods")
	}
	return nil
}
