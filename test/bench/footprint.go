package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/test/cluster"
	"headroom.internal/headroom/test/objects"
)

const (
	podsPerNode = 30
	// burst is how many pods are scheduled. A tenth of them go to the agent's node.
	burst = 500
	rest  = 30 * time.Second
)

// footprint measures the memory and CPU of each program, for the requests and limits in the manifests.
func footprint(ctx context.Context, nodes int) (err error) {
	c, err := cluster.Start(ctx, cluster.Options{NoControllers: true})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, c.Close()) }()
	if err := addEverydayNodes(ctx, c, nodes); err != nil {
		return err
	}
	programs, err := startPrograms(ctx, c)
	if err != nil {
		return err
	}

	started, startedErr := usages(programs)
	if err := scheduleBurst(ctx, c); err != nil {
		return err
	}
	scheduled, scheduledErr := usages(programs)
	select {
	case <-time.After(rest):
	case <-ctx.Done():
		return ctx.Err()
	}
	rested, restedErr := usages(programs)
	if err := cmp.Or(startedErr, scheduledErr, restedErr); err != nil {
		return err
	}

	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "%d nodes, %d pods\tpeak memory\tof it, files\tCPU for %d new pods\tCPU at rest\n", nodes, nodes*podsPerNode, burst)
	for i, p := range programs {
		fmt.Fprintf(table, "%s\t%d MiB\t%d MiB\t%.2f s\t%.0fm\n", p.Name, rested[i].VmHWM>>20, rested[i].RssFile>>20,
			scheduled[i].cpu-started[i].cpu, 1000*(rested[i].cpu-scheduled[i].cpu)/rest.Seconds())
	}
	return table.Flush()
}

// everydayPod is of an everyday size: two containers, each with twenty variables.
func everydayPod(name string) *v1.Pod {
	container := objects.Guaranteed("cpu=50m memory=32Mi")
	for i := range 20 {
		container.Env = append(container.Env, v1.EnvVar{Name: fmt.Sprint("SETTING_", i), Value: strings.Repeat("x", 40)})
	}
	pod := objects.Pod(name, objects.Spec(container, container))
	pod.Namespace, pod.Spec.SchedulerName = metav1.NamespaceDefault, names.Scheduler
	return pod
}

func addEverydayNodes(ctx context.Context, c *cluster.Cluster, nodes int) error {
	return inParallel(ctx, nodes, func(ctx context.Context, n int) error {
		node := fmt.Sprint("bare-", n)
		_, err := c.AddBareNode(ctx, node, map[string]string{"kubelet": "none"}, objects.Resources("cpu=64 memory=256Gi"))
		for i := 0; i < podsPerNode && err == nil; i++ {
			resident := everydayPod(fmt.Sprint(node, "-", i))
			resident.Spec.NodeName = node
			err = c.Objects.Create(ctx, resident)
		}
		return err
	})
}

func startPrograms(ctx context.Context, c *cluster.Cluster) ([]*cluster.Process, error) {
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

func scheduleBurst(ctx context.Context, c *cluster.Cluster) error {
	for i := range burst {
		next := everydayPod(fmt.Sprint("new-", i))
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

func usages(programs []*cluster.Process) ([]usage, error) {
	all, errs := make([]usage, len(programs)), make([]error, len(programs))
	for i, p := range programs {
		all[i], errs[i] = usageOf(p)
	}
	return all, errors.Join(errs...)
}
