package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"headroom.internal/headroom/pkg/apis/nodefacts/v1alpha1"
	"headroom.internal/headroom/test/cluster"
)

// A fault breaks something, mends it, and notes in the journal what it excuses.
type fault struct {
	name   string
	onNode bool
	inject func(*soak, context.Context, target) error
}

// A target has a node only for a fault that is on one.
type target struct {
	node   *node
	random *rand.Rand
}

var (
	leaderKilled    = &fault{name: "leader killed", inject: (*soak).killLeader}
	guardKilled     = &fault{name: "guard killed", inject: (*soak).killGuard}
	apiServerKilled = &fault{name: "API server killed", inject: (*soak).killAPIServer}
	agentKilled     = &fault{name: "agent killed", onNode: true, inject: (*soak).killAgent}
	kubeletKilled   = &fault{name: "kubelet killed", onNode: true, inject: (*soak).killKubelet}
	factsStale      = &fault{name: "facts stale", onNode: true, inject: (*soak).hangAgent}
	deviceFlaps     = &fault{name: "device flaps", onNode: true, inject: (*soak).flapDevice}
	pluginFails     = &fault{name: "device plugin fails", onNode: true, inject: (*soak).failPlugin}
)

// longestWatchPause is how long a client-go informer may wait before it tries a server again.
const longestWatchPause = time.Minute

func crash(ctx context.Context, p *cluster.Process, down time.Duration) error {
	p.Kill()
	sleep(ctx, down)
	return p.Start(ctx)
}

func (s *soak) killGuard(ctx context.Context, t target) error {
	defer s.journal.disturb(guardDown, everyNode)(0)
	return crash(ctx, s.guard, between(t.random, 1, 3))
}

func (s *soak) killAPIServer(ctx context.Context, t target) error {
	defer s.journal.disturb(watchesBroken, everyNode)(longestWatchPause)
	return crash(ctx, s.cluster.APIServer, between(t.random, 0, 2))
}

func (s *soak) killAgent(ctx context.Context, t target) error {
	defer s.journal.disturb(factsMissing, t.node.Name)(0)
	return crash(ctx, t.node.agent, between(t.random, 1, 5))
}

func (s *soak) killKubelet(ctx context.Context, t target) error {
	defer s.journal.disturb(kubeletRestart, t.node.Name)(0)
	if err := crash(ctx, t.node.Kubelet, between(t.random, 1, 5)); err != nil {
		return err
	}
	return s.awaitHealthyNICs(ctx, t.node, nicsPerNode)
}

// hangAgent needs no note in the journal, which sees the Lease run out.
func (s *soak) hangAgent(ctx context.Context, t target) error {
	t.node.agent.Pause()
	defer t.node.agent.Resume()
	sleep(ctx, agentLease+between(t.random, 2, 5))
	return nil
}

// flapDevice excuses nothing once a change has been reported, however long the device stays unhealthy.
func (s *soak) flapDevice(ctx context.Context, t target) error {
	index := t.random.IntN(nicsPerNode)
	set := func(healthy bool, want int) error {
		defer s.journal.disturb(deviceChanged, t.node.Name)(0)
		if err := t.node.SetDeviceHealth(nic, index, healthy); err != nil {
			return err
		}
		return s.awaitHealthyNICs(ctx, t.node, want)
	}
	if err := set(false, nicsPerNode-1); err != nil {
		return err
	}
	sleep(ctx, between(t.random, 0, 8))
	return set(true, nicsPerNode)
}

func (s *soak) failPlugin(ctx context.Context, t target) error {
	defer s.journal.disturb(pluginFailed, t.node.Name)(0)
	if err := t.node.UpdateDevices(nic, func(d *cluster.Devices) { d.FailAllocate = true }); err != nil {
		return err
	}
	sleep(ctx, between(t.random, 6, 12))
	return t.node.UpdateDevices(nic, func(d *cluster.Devices) { d.FailAllocate = false })
}

func (r *rig) awaitHealthyNICs(ctx context.Context, n *node, want int) error {
	return cluster.Poll(ctx, n.Name+" to report its devices", func(ctx context.Context) error { return r.reportsHealthyNICs(ctx, n, want) })
}

// reportsHealthyNICs is nil if the Node and its facts both count that many.
func (r *rig) reportsHealthyNICs(ctx context.Context, n *node, want int) error {
	object, err := n.Object(ctx)
	if err != nil {
		return err
	}
	raw, err := r.cluster.Dynamic.Resource(cluster.Facts).Get(ctx, n.Name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	var facts v1alpha1.NodeFacts
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(raw.Object, &facts); err != nil {
		return err
	}
	allocatable, published := object.Status.Allocatable[nic], 0
	for _, pool := range facts.Spec.Devices {
		for _, group := range pool.Groups {
			published += int(group.Healthy)
		}
	}
	if int(allocatable.Value()) != want || published != want {
		return fmt.Errorf("%s has %d healthy devices; its Node counts %d and its facts %d", n.Name, want, allocatable.Value(), published)
	}
	return nil
}
