// Package cluster starts the state that the plugins of all profiles in one scheduler share.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"k8s.io/client-go/informers"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"

	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/scheduler/fragments"
	"headroom.internal/headroom/internal/scheduler/learn"
	"headroom.internal/headroom/internal/state/nodes"
	"headroom.internal/headroom/internal/state/rejections"
	"headroom.internal/headroom/internal/state/runtimeclasses"
)

// startTimeout bounds how long scheduling waits for node reports and Failed pods.
const startTimeout = 20 * time.Second

// Cluster is safe for concurrent use.
type Cluster struct {
	*nodes.State
	Rejections     *rejections.Watch
	Drivers        *rejections.Drivers
	RuntimeClasses *runtimeclasses.Watch

	ready chan struct{}

	mu         sync.Mutex
	admissions map[string]Admission
}

// A plugin's factory runs once for each profile. The informer factory is what the profiles of one scheduler have in common.
var (
	clustersMu sync.Mutex
	clusters   = map[informers.SharedInformerFactory]*Cluster{}
)

// For returns the Cluster of the handle's scheduler, and starts it on first use.
func For(ctx context.Context, handle fwk.Handle) (*Cluster, error) {
	if handle.KubeConfig() == nil {
		return nil, errors.New("the scheduler has no KubeConfig, which is needed to read node reports: pass scheduler.WithKubeConfig")
	}
	factory := handle.SharedInformerFactory()
	clustersMu.Lock()
	defer clustersMu.Unlock()
	if c := clusters[factory]; c != nil {
		return c, nil
	}
	c, err := start(ctx, handle)
	if err != nil {
		return nil, fmt.Errorf("watching the cluster: %w", err)
	}
	clusters[factory] = c
	context.AfterFunc(ctx, func() {
		clustersMu.Lock()
		defer clustersMu.Unlock()
		delete(clusters, factory)
	})
	return c, nil
}

// Started is like For, but returns nil if no plugin has started the Cluster.
func Started(handle fwk.Handle) *Cluster {
	clustersMu.Lock()
	defer clustersMu.Unlock()
	return clusters[handle.SharedInformerFactory()]
}

func start(ctx context.Context, handle fwk.Handle) (*Cluster, error) {
	core := handle.SharedInformerFactory().Core().V1()
	state, err := nodes.New(nodes.Sources{
		Pods: core.Pods().Informer(), Nodes: core.Nodes().Informer(), Reports: nodes.ReportsFrom(handle.KubeConfig()),
		ExpectsReplacement: expectsReplacement(handle.SharedInformerFactory()),
	})
	if err != nil {
		return nil, err
	}
	c := &Cluster{State: state, Rejections: rejections.NewWatch(state), ready: make(chan struct{}), admissions: map[string]Admission{}}
	if c.RuntimeClasses, err = runtimeclasses.Start(ctx, handle.ClientSet()); err != nil {
		return nil, err
	}
	if c.Drivers, err = rejections.NewDrivers(state, handle.ClientSet()); err != nil {
		return nil, err
	}
	c.Rejections.Observe(learn.Measure(ctx, handle.ClientSet()))
	meter := fragments.NewMeter(state)
	go func() {
		c.WaitUntilReady(ctx)
		meter.Run(ctx)
	}()
	go state.Reports.Run(ctx)
	go c.run(ctx, handle)
	return c, nil
}

// run reads the Failed pods last, because what a rejection teaches depends on everything else.
func (c *Cluster) run(ctx context.Context, handle fwk.Handle) {
	if !c.WaitForPodsAndNodes(ctx) {
		return
	}
	markReady := sync.OnceFunc(func() { close(c.ready) })
	timeout := time.AfterFunc(startTimeout, func() {
		klog.FromContext(ctx).Info("Node reports or Failed pods are slow to load; scheduling without them for now")
		markReady()
	})
	c.Rejections.Observe(rejections.Observer{Replayed: func() {
		timeout.Stop()
		markReady()
	}})
	c.RuntimeClasses.WaitForFirstRead(ctx)
	c.Reports.WaitForSync(ctx)
	handle.SharedInformerFactory().WaitForCacheSync(ctx.Done()) // What a driver's failure teaches depends on the claims.
	c.Drivers.Start(ctx)
	c.Rejections.Run(ctx, handle.ClientSet())
}

// WaitUntilReady returns once the state from before the start has been loaded, so that a restart forgets nothing.
func (c *Cluster) WaitUntilReady(ctx context.Context) {
	select {
	case <-c.ready:
	case <-ctx.Done():
	}
}

// Admission is how a profile keeps pods off the nodes that admission.Decide refuses.
type Admission struct {
	Policy admission.Policy
	// Enforces tells whether it does so for the pods of a namespace, and does not just warn.
	Enforces func(namespace string) bool
}

// SetAdmission is for a plugin's factory.
func (c *Cluster) SetAdmission(profile string, a Admission) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.admissions[profile] = a
}

// AdmissionOf reports false for a profile whose NodeAdmission is off.
func (c *Cluster) AdmissionOf(profile string) (Admission, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	a, on := c.admissions[profile]
	return a, on
}
