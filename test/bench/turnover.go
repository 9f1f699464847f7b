package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"text/tabwriter"
	"time"

	"golang.org/x/sync/errgroup"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/test/cluster"
	"headroom.internal/headroom/test/objects"
)

// A queue is pods that wait for room on one node, of two zones with 7 usable CPUs each.
type queue struct {
	name      string
	container v1.Container
	// places is how many of them the node can run at once.
	places int
}

var queues = []queue{
	{"ordinary, 1 at a time", objects.Burstable("cpu=10"), 1},
	{"aligned, 2 at a time", objects.Guaranteed("cpu=6"), 2},
	{"aligned, 14 at a time", objects.Guaranteed("cpu=1"), 14},
	// Three fit by the node's totals, so the stock scheduler binds pods that the kubelet rejects.
	{"aligned, held by zones", objects.Guaranteed("cpu=4"), 2},
}

// waitingInQueue is how many pods wait at any time.
const waitingInQueue = 4

type pace struct {
	// secondsPerPod is the mean time from a pod's deletion until the next pod runs in its place.
	secondsPerPod float64
	rejected      int
}

// turnover runs both schedulers at once, each with a real kubelet of its own.
func turnover(ctx context.Context, pods int) (err error) {
	c, err := cluster.Start(ctx, cluster.Options{NoControllers: true})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, c.Close()) }()
	if err := c.InstallFactsCRD(ctx); err != nil {
		return err
	}
	_, stockErr := c.StartStockScheduler(ctx, cluster.SchedulerOptions{})
	_, headroomErr := c.StartScheduler(ctx, cluster.SchedulerOptions{})
	if err := errors.Join(stockErr, headroomErr); err != nil {
		return err
	}
	paces, schedulers := make([][2]pace, len(queues)), [2]string{v1.DefaultSchedulerName, names.Scheduler}
	group, running := errgroup.WithContext(ctx)
	for q := range queues {
		for s, schedulerName := range schedulers {
			spec := objects.Spec(queues[q].container)
			spec.SchedulerName, spec.NodeSelector = schedulerName, map[string]string{"queue": fmt.Sprint("q", q, "-", s)}
			node, err := c.AddNode(ctx, cluster.NodeOptions{Labels: spec.NodeSelector, Kubelet: cluster.SingleNUMANode})
			if err == nil && schedulerName == names.Scheduler {
				_, err = node.StartAgent(ctx, cluster.AgentOptions{})
			}
			if err != nil {
				return errors.Join(err, group.Wait())
			}
			group.Go(func() (err error) {
				paces[q][s], err = drive(running, c, spec, queues[q].places, pods)
				return err
			})
		}
	}
	if err := group.Wait(); err != nil {
		return err
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "Pods\tstock, s\trejected\tHeadroom, s\trejected\tRatio")
	for q, p := range paces {
		fmt.Fprintf(table, "%s\t%.2f\t%d\t%.2f\t%d\t%.2f\n", queues[q].name, p[0].secondsPerPod, p[0].rejected, p[1].secondsPerPod, p[1].rejected, p[1].secondsPerPod/p[0].secondsPerPod)
	}
	return table.Flush()
}

// drive deletes each pod as soon as it runs or is rejected, and creates another, until enough have run.
func drive(ctx context.Context, c *cluster.Cluster, spec v1.PodSpec, places, count int) (p pace, err error) {
	app, pods := spec.NodeSelector["queue"], c.Client.CoreV1().Pods(metav1.NamespaceDefault)
	changes, err := pods.Watch(ctx, metav1.ListOptions{LabelSelector: objects.AppLabel + "=" + app})
	if err != nil {
		return p, err
	}
	defer changes.Stop()
	create := func() error {
		pod := objects.Pod(app, spec)
		pod.Name, pod.GenerateName = "", app+"-"
		_, err := pods.Create(ctx, pod, metav1.CreateOptions{})
		return err
	}
	for range places + waitingInQueue {
		if err := create(); err != nil {
			return p, err
		}
	}
	var began time.Time
	for ran, deleted := 0, sets.New[string](); ran < places+count; {
		var change watch.Event
		select {
		case change = <-changes.ResultChan():
		case <-time.After(cluster.Patience):
		}
		pod, ok := change.Object.(*v1.Pod)
		switch {
		case !ok:
			return p, errors.Join(fmt.Errorf("only %d pods of %s ran", ran, spec.SchedulerName), ctx.Err())
		case deleted.Has(pod.Name):
			continue
		case pod.Status.Phase == v1.PodFailed:
			p.rejected++
		case pod.Status.Phase != v1.PodRunning:
			continue
		default:
			if ran++; ran == places {
				began = time.Now()
			}
		}
		deleted.Insert(pod.Name)
		if err := errors.Join(pods.Delete(ctx, pod.Name, metav1.DeleteOptions{}), create()); err != nil {
			return p, err
		}
	}
	p.secondsPerPod = time.Since(began).Seconds() * float64(places) / float64(count)
	return p, nil
}
