package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math"
	"os"
	"path/filepath"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.internal/headroom/test/cluster"
)

type scenario struct {
	workload     workload
	nodes, zones int
}

func (s scenario) String() string {
	return fmt.Sprintf("%s, %d nodes, %d zones", s.workload.name, s.nodes, s.zones)
}

type result struct {
	scenario
	samples map[scheduler][]sample
}

// compareAll uses one cluster, which grows from each size to the next.
func compareAll(ctx context.Context, o options) (results []result, err error) {
	c, err := cluster.Start(ctx, cluster.Options{NoControllers: true, APIServerArgs: []string{"--delete-collection-workers=8"}})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, c.Close()) }()
	// Most of the benchmark's time is the API server's, and memory buys some of that back.
	c.APIServer.Env = []string{"GOGC=400", "GOMEMLIMIT=4GiB"}
	if err := c.APIServer.Restart(ctx); err != nil {
		return nil, err
	}
	if err := errors.Join(c.InstallFactsCRD(ctx), c.Objects.Create(ctx, &v1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: backlogNamespace}})); err != nil {
		return nil, err
	}
	f := &fleet{Cluster: c}
	for _, nodes := range slices.Sorted(slices.Values(o.nodes)) {
		log.Printf("Growing the cluster to %d nodes and %d running pods", nodes, nodes*o.residents)
		if err := f.grow(ctx, nodes, o.residents); err != nil {
			return results, err
		}
		for _, zones := range o.zones {
			log.Printf("Publishing facts with %d zones", zones)
			if err := f.publish(ctx, zones); err != nil {
				return results, err
			}
			for _, w := range o.workloads {
				r, err := f.compare(ctx, scenario{w, nodes, zones}, o)
				if err != nil {
					return results, fmt.Errorf("%s: %w", r.scenario, err)
				}
				results = append(results, r)
			}
		}
	}
	return results, nil
}

func (f *fleet) compare(ctx context.Context, s scenario, o options) (result, error) {
	r, turns := result{s, map[scheduler][]sample{}}, []scheduler{stock, headroom}
	for range o.runs {
		for _, scheduler := range turns {
			taken, err := f.measure(ctx, scheduler, s.workload, o.pods)
			if err != nil {
				return r, fmt.Errorf("%s: %w", scheduler, err)
			}
			log.Printf("%s: %-8s %.2f ms a pod, %.0f pods/s, %.0f MiB", s, scheduler, taken.millisPerPod, taken.podsPerSecond, taken.peakMiB)
			r.samples[scheduler] = append(r.samples[scheduler], taken)
		}
		slices.Reverse(turns) // so that a drift in the machine's speed favours neither
	}
	if o.profiles == "" {
		return r, nil
	}
	return r, f.profile(ctx, r, o)
}

// profile takes a run of its own, since profiling costs CPU and must be told beforehand how long to last.
func (f *fleet) profile(ctx context.Context, r result, o options) error {
	if err := os.MkdirAll(o.profiles, 0o755); err != nil {
		return err
	}
	prefix := filepath.Join(o.profiles, fmt.Sprintf("%s-%d-nodes-%d-zones", r.workload.name, r.nodes, r.zones))
	save := func(ctx context.Context, p *cluster.Process, kind, endpoint string) error {
		data, err := p.Get(ctx, "/debug/pprof/"+endpoint)
		if err != nil {
			return err
		}
		return os.WriteFile(prefix+"."+kind+".prof", []byte(data), 0o644)
	}
	// Time to spare does no harm, as the scheduler is idle before and after the backlog.
	span := fmt.Sprint("?seconds=", math.Ceil(2+1.5*float64(o.pods)/r.median(headroom, throughput)))
	log.Printf("Profiling into %s.{cpu,allocs,heap}.prof", prefix)
	_, err := f.measure(ctx, headroom, r.workload, o.pods,
		func(ctx context.Context, p *cluster.Process) error { return save(ctx, p, "allocs", "allocs"+span) },
		func(ctx context.Context, p *cluster.Process) error {
			return errors.Join(save(ctx, p, "cpu", "profile"+span), save(ctx, p, "heap", "heap?gc=1"))
		})
	return err
}
