// Command footprint measures the memory and CPU of Headroom's programs on the embedded cluster,
// for the requests and limits in the manifests.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sync/errgroup"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.internal/headroom/internal/names"
	"headroom.internal/headroom/test/cluster"
	"headroom.internal/headroom/test/objects"
)

const (
	podsPerNode = 30
	// burst is how many pods are scheduled. A tenth of them go to the agent's node.
	burst = 500
	rest  = 30 * time.Second
)

func main() {
	nodes := flag.Int("nodes", 100, "The number of nodes, each with 30 pods.")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, *nodes)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, nodes int) (err error) {
	c, err := cluster.Start(ctx, cluster.Options{NoControllers: true})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, c.Close()) }()
	if err := fill(ctx, c, nodes); err != nil {
		return err
	}
	programs, err := start(ctx, c)
	if err != nil {
		return err
	}

	started := read(programs)
	if err := schedule(ctx, c); err != nil {
		return err
	}
	scheduled := read(programs)
	select {
	case <-time.After(rest):
	case <-ctx.Done():
		return ctx.Err()
	}
	rested := read(programs)

	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "%d nodes, %d pods\tpeak memory\tof it, files\tCPU for %d new pods\tCPU at rest\n", nodes, nodes*podsPerNode, burst)
	for i, p := range programs {
		if err := errors.Join(started[i].err, scheduled[i].err, rested[i].err); err != nil {
			return fmt.Errorf("%s: %w\n%s", p.Name, err, p.LogTail(10))
		}
		fmt.Fprintf(table, "%s\t%d MiB\t%d MiB\t%.2f s\t%.0fm\n", p.Name, rested[i].VmHWM>>20, rested[i].RssFile>>20,
			scheduled[i].cpu-started[i].cpu, 1000*(rested[i].cpu-scheduled[i].cpu)/rest.Seconds())
	}
	return table.Flush()
}

// pod is of an everyday size: two containers, each with twenty variables.
func pod(name string) *v1.Pod {
	container := objects.Guaranteed("cpu=50m memory=32Mi")
	for i := range 20 {
		container.Env = append(container.Env, v1.EnvVar{Name: fmt.Sprint("SETTING_", i), Value: strings.Repeat("x", 40)})
	}
	pod := objects.Pod(name, objects.Spec(container, container))
	pod.Namespace, pod.Spec.SchedulerName = metav1.NamespaceDefault, names.Scheduler
	return pod
}

func fill(ctx context.Context, c *cluster.Cluster, nodes int) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(8)
	for n := range nodes {
		group.Go(func() error {
			node := fmt.Sprint("bare-", n)
			_, err := c.AddBareNode(ctx, node, map[string]string{"kubelet": "none"}, objects.Resources("cpu=64 memory=256Gi"))
			for i := 0; i < podsPerNode && err == nil; i++ {
				resident := pod(fmt.Sprint(node, "-", i))
				resident.Spec.NodeName = node
				err = c.Objects.Create(ctx, resident)
			}
			return err
		})
	}
	return group.Wait()
}

func start(ctx context.Context, c *cluster.Cluster) ([]*cluster.Process, error) {
	if err := c.InstallFactsCRD(ctx); err != nil {
		return nil, err
	}
	node, err := c.AddNode(ctx, cluster.NodeOptions{Labels: map[string]string{"kubelet": "real"}, Kubelet: cluster.SingleNUMANode})
	if err != nil {
		return nil, err
	}
	scheduler, schedulerErr := c.StartScheduler(ctx, cluster.SchedulerOptions{})
	guard, guardErr := c.StartGuard(ctx, cluster.GuardOptions{})
	agent, agentErr := node.StartAgent(ctx, cluster.AgentOptions{})
	return []*cluster.Process{scheduler, guard, agent}, errors.Join(schedulerErr, guardErr, agentErr)
}

func schedule(ctx context.Context, c *cluster.Cluster) error {
	for i := range burst {
		next := pod(fmt.Sprint("new-", i))
		next.Spec.NodeSelector = map[string]string{"kubelet": "none"}
		if i%10 == 0 {
			next.Spec.NodeSelector["kubelet"] = "real"
		}
		if err := c.Objects.Create(ctx, next); err != nil {
			return err
		}
	}
	return cluster.Poll(ctx, "the pods to be placed", func(ctx context.Context) error {
		waiting, err := c.Client.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName="})
		if err == nil && len(waiting.Items) > 0 {
			err = fmt.Errorf("%d wait: %s", len(waiting.Items), objects.HeldBecause(&waiting.Items[0]))
		}
		return err
	})
}

// usage is what a process has used so far. The CPU is in seconds.
type usage struct {
	procfs.ProcStatus
	cpu float64
	err error
}

func read(programs []*cluster.Process) (all []usage) {
	for _, p := range programs {
		process, err := procfs.NewProc(p.PID())
		if err != nil {
			all = append(all, usage{err: err})
			continue
		}
		stat, statErr := process.Stat()
		status, statusErr := process.NewStatus()
		all = append(all, usage{status, stat.CPUTime(), errors.Join(statErr, statusErr)})
	}
	return all
}
