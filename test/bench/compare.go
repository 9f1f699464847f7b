package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"

	"headroom.internal/headroom/test/cluster/programs"
)

type scheduler string

const (
	stock    scheduler = "stock"
	headroom scheduler = "Headroom"
	// control is the stock scheduler once more. Its ratio to the first shows the noise of a run.
	control scheduler = "stock again"
)

type scenario struct {
	workload                workload
	nodes, zones, residents int
}

func (s scenario) String() string {
	if s.workload.reports == noReports {
		return fmt.Sprintf("%s, %d nodes of %d pods", s.workload.name, s.nodes, s.residents)
	}
	return fmt.Sprintf("%s, %d nodes of %d pods, %d zones", s.workload.name, s.nodes, s.residents, s.zones)
}

func (s scenario) machines() []*machine {
	machines := make([]*machine, s.nodes)
	for i := range machines {
		machines[i] = newMachine(i, s)
	}
	return machines
}

type sample struct{ millisPerPod, podsPerSecond, peakMiB float64 }

type result struct {
	scenario
	samples map[scheduler]sample
}

// A contestant is a scheduler with a cluster of its own.
type contestant struct {
	name scheduler
	*fleet
	*process
}

// schedulerConfig is the same for all, with a client that holds none of them back.
const schedulerConfig = `
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
profiles: [{schedulerName: default-scheduler}]
clientConnection: {kubeconfig: kubeconfig, qps: 5000, burst: 10000}
leaderElection: {leaderElect: false}
`

func schedulerArgs(dir string, port int) ([]string, error) {
	return []string{"--config=scheduler.yaml", "--bind-address=127.0.0.1", fmt.Sprint("--secure-port=", port), "--authorization-always-allow-paths=/debug/*"},
		os.WriteFile(filepath.Join(dir, "scheduler.yaml"), []byte(schedulerConfig), 0o600)
}

func enter(ctx context.Context, name scheduler, w workload, machines []*machine) (c *contestant, err error) {
	c = &contestant{name: name}
	program := programs.StockScheduler
	if name == headroom {
		program = programs.Scheduler
	}
	if c.fleet, err = newFleet(w, machines, name == headroom); err == nil {
		c.process, err = startProcess(ctx, program, c.Server, schedulerArgs)
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (c *contestant) leave() {
	c.kill()
	c.Close()
}

func (c *contestant) play(pods int) error {
	c.thaw()
	defer c.freeze()
	if err := c.turn(c.alive, pods); err != nil {
		return fmt.Errorf("%s: %w", c.name, err)
	}
	return nil
}

// warmUp is not counted. It covers what a scheduler does once at its start, and lets the heap reach its working size.
func (c *contestant) warmUp(pods int) error {
	defer c.freeze()
	for range 3 {
		if err := c.turn(c.alive, pods); err != nil {
			return err
		}
	}
	return c.rest()
}

// compare lets the schedulers take short turns at the same work, so that a drift in the machine's speed falls on all alike.
func compare(ctx context.Context, s scenario, o options) (result, error) {
	machines, r := s.machines(), result{s, map[scheduler]sample{}}
	var all []*contestant
	for _, name := range o.schedulers() {
		c, err := enter(ctx, name, s.workload, machines)
		if err != nil {
			return r, err
		}
		defer c.leave()
		all = append(all, c)
		if err := c.warmUp(o.pods); err != nil {
			return r, fmt.Errorf("%s: %w", name, err)
		}
	}
	atStart := map[scheduler]time.Duration{}
	for _, c := range all {
		used, err := c.cpu()
		if err != nil {
			return r, err
		}
		atStart[c.name], c.busy, c.renewed = used, 0, 0
	}
	for round := range o.rounds {
		for i := range all {
			if err := all[(round+i)%len(all)].play(o.pods); err != nil {
				return r, err
			}
		}
	}
	for _, c := range all {
		if s.workload.reports != noReports && !s.workload.stuck && c.name == stock && c.tempted == 0 {
			return r, errors.New("no pod went to a node that cannot align it, so Headroom's avoiding those would prove nothing; use more pods")
		}
		used, cpuErr := c.cpu()
		peak, memoryErr := c.peakMiB()
		if err := errors.Join(cpuErr, memoryErr); err != nil {
			return r, err
		}
		pods := float64(o.rounds * o.pods)
		r.samples[c.name] = sample{1000 * (used - atStart[c.name]).Seconds() / pods, pods / c.busy.Seconds(), peak}
	}
	for _, c := range all {
		if o.profiles != "" && c.name != control {
			if err := c.profile(s, o); err != nil {
				return r, err
			}
		}
	}
	return r, nil
}

// profile takes rounds of its own, since profiling costs CPU.
func (c *contestant) profile(s scenario, o options) error {
	const span = "?seconds=5"
	prefix := filepath.Join(o.profiles, fmt.Sprintf("%s-%d-nodes-%d-zones-%s", s.workload.name, s.nodes, s.zones, c.name))
	if err := os.MkdirAll(o.profiles, 0o755); err != nil {
		return err
	}
	save := func(kind, endpoint string) error {
		data, err := c.get("/debug/pprof/" + endpoint)
		if err != nil {
			return err
		}
		return os.WriteFile(prefix+"."+kind+".prof", data, 0o644)
	}
	c.thaw()
	defer c.freeze()
	var group errgroup.Group
	profiling, done := context.WithCancel(c.alive)
	group.Go(func() error {
		defer done()
		return save("cpu", "profile"+span)
	})
	pods := 0
	group.Go(func() (err error) {
		for ; profiling.Err() == nil && err == nil; pods += o.pods {
			err = c.turn(c.alive, o.pods)
		}
		return err
	})
	err := errors.Join(group.Wait(), save("heap", "heap?gc=1"))
	log.Printf("Profiled about %d pods into %s.{cpu,heap}.prof", pods, prefix)
	return err
}
