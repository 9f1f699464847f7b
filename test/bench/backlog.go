package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"headroom.internal/headroom/test/cluster"
	"headroom.internal/headroom/test/objects"
)

const backlogNamespace = "backlog"

// A workload is a kind of backlog. Neighbouring pods differ, so that no scheduler can reuse its last answer.
type workload struct {
	name      string
	container func(i int) v1.Container
	// aligned pods need CPUs and a NIC in one zone, and stuck ones fit no node.
	aligned, stuck bool
}

var workloads = []workload{
	{name: "numa", aligned: true, container: func(i int) v1.Container {
		return objects.Guaranteed(fmt.Sprintf("cpu=%d memory=%dMi %s=1", 1+i%4, 512+i%25*128, nic))
	}},
	{name: "plain", container: func(i int) v1.Container {
		return objects.Burstable(fmt.Sprintf("cpu=%dm memory=128Mi", 50+i%50))
	}},
	{name: "stuck", stuck: true, container: func(i int) v1.Container {
		return objects.Guaranteed(fmt.Sprint("cpu=", 2*cores+i%50))
	}},
}

// replaceBacklog returns the version from which to watch the new pods.
func (f *fleet) replaceBacklog(ctx context.Context, w workload, count int) (string, error) {
	pods := f.Client.CoreV1().Pods(backlogNamespace)
	if err := pods.DeleteCollection(ctx, *metav1.NewDeleteOptions(0), metav1.ListOptions{}); err != nil {
		return "", err
	}
	if err := inParallel(ctx, count, func(ctx context.Context, i int) error {
		_, err := pods.Create(ctx, objects.Pod(fmt.Sprint("pod-", i), objects.Spec(w.container(i))), metav1.CreateOptions{})
		return err
	}); err != nil {
		return "", err
	}
	list, err := pods.List(ctx, metav1.ListOptions{Limit: 1})
	if err != nil {
		return "", err
	}
	return list.ResourceVersion, nil
}

// An outcome is what a scheduler made of a backlog.
type outcome struct {
	// nodes has each pod's node, which for a stuck pod is empty.
	nodes       map[string]string
	first, last time.Time
}

// awaitBacklog waits until each pod is bound or, in a stuck workload, has been told why not.
func (f *fleet) awaitBacklog(ctx context.Context, w workload, count int, version string) (outcome, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stalled := time.AfterFunc(cluster.Patience, func() { cancel(errors.New("no progress")) })
	defer stalled.Stop()

	o, held := outcome{nodes: map[string]string{}}, "none"
	pods := &cache.ListWatch{WatchFuncWithContext: f.Client.CoreV1().Pods(backlogNamespace).Watch}
	_, err := watchtools.Until(ctx, version, pods, func(event watch.Event) (bool, error) {
		pod, isPod := event.Object.(*v1.Pod)
		if !isPod {
			return false, fmt.Errorf("the watch failed: %v", event.Object)
		}
		why := objects.HeldBecause(pod)
		if why != "" {
			held = why
		}
		if _, seen := o.nodes[pod.Name]; !seen && (pod.Spec.NodeName != "" || w.stuck && why != "") {
			o.nodes[pod.Name], o.last = pod.Spec.NodeName, time.Now()
			if len(o.nodes) == 1 {
				o.first = o.last
			}
			stalled.Reset(cluster.Patience)
		}
		return len(o.nodes) == count, nil
	})
	if err != nil {
		return o, fmt.Errorf("after %d of %d pods (last reason for a hold: %s): %w", len(o.nodes), count, held, errors.Join(context.Cause(ctx), err))
	}
	return o, nil
}
