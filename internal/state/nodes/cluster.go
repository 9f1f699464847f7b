// Package nodes is the newest state of the cluster, which all plugins of all profiles in a scheduler share.
// The scheduler's snapshot cannot serve for that: it is out of bounds after the scheduling cycle, and it has no Failed pods.
package nodes

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"

	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/scheduler/metrics"
	"headroom.internal/headroom/internal/state/nodereports"
)

const (
	byNode = "headroom.nodeName"
	// startTimeout bounds how long scheduling waits for node reports and Failed pods.
	startTimeout = 20 * time.Second
)

// Observer is told of changes. Any field may be nil, and none may block.
type Observer struct {
	// Pod and Node get nil for before on an addition, and for after on a removal.
	Pod       func(before, after *v1.Pod)
	Node      func(before, after *v1.Node)
	Knowledge func(node string)
	// Nominees is called when the room that other schedulers have promised on a node may have changed.
	Nominees func(node string)
	// Rejected is also called at the start for each node's recent rejections, oldest first, and Replayed after those.
	Rejected func(Failure)
	Replayed func()
	// Failed is called for every pod that is seen to fail, after Rejected.
	Failed func(*v1.Pod)
}

// Cluster is safe for concurrent use.
type Cluster struct {
	Reports *nodereports.Store

	client      kubernetes.Interface
	pods        cache.Indexer
	nodes       corelisters.NodeLister
	observers   atomic.Pointer[[]Observer]
	ready       chan struct{}
	binding     binding
	nominations nominations
	// started tells whether a pod that has just ended had started, which a Failed pod no longer shows.
	started, reported recent

	mu        sync.Mutex
	troubled  sets.Set[string]
	enforcing sets.Set[string]
}

// A plugin's factory runs once for each profile. The informer factory is what the profiles of one scheduler have in common.
var (
	clustersMu sync.Mutex
	clusters   = map[informers.SharedInformerFactory]*Cluster{}
)

// For returns the Cluster of the handle's scheduler, and starts it on first use.
func For(ctx context.Context, handle fwk.Handle) (*Cluster, error) {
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

func start(ctx context.Context, handle fwk.Handle) (*Cluster, error) {
	metrics.Register()
	core := handle.SharedInformerFactory().Core().V1()
	pods := core.Pods().Informer()
	c := &Cluster{
		client: handle.ClientSet(), pods: pods.GetIndexer(), nodes: core.Nodes().Lister(),
		ready: make(chan struct{}), troubled: sets.New[string](), enforcing: sets.New[string](),
	}
	c.observers.Store(&[]Observer{})
	var err error
	if c.Reports, err = nodereports.New(handle.KubeConfig(), nodereports.Options{OnChange: c.knowledgeChanged}); err != nil {
		return nil, err
	}
	if err := pods.AddIndexers(c.indexers()); err != nil {
		return nil, err
	}
	podEvents, err := pods.AddEventHandler(Changes(c.podChanged))
	if err != nil {
		return nil, err
	}
	nodeEvents, err := core.Nodes().Informer().AddEventHandler(Changes(c.nodeChanged))
	if err != nil {
		return nil, err
	}
	go c.Reports.Run(ctx)
	go c.run(ctx, podEvents.HasSynced, nodeEvents.HasSynced)
	return c, nil
}

func (c *Cluster) indexers() cache.Indexers {
	return cache.Indexers{byNode: nodeOfPod, byNomination: c.nominationKeys}
}

// run reads the Failed pods last, because what a rejection teaches depends on everything else.
func (c *Cluster) run(ctx context.Context, synced ...cache.InformerSynced) {
	if !cache.WaitForCacheSync(ctx.Done(), synced...) {
		return
	}
	markReady := sync.OnceFunc(func() { close(c.ready) })
	timeout := time.AfterFunc(startTimeout, func() {
		klog.FromContext(ctx).Info("Node reports or Failed pods are slow to load; scheduling without them for now")
		markReady()
	})
	c.Reports.WaitForSync(ctx)
	c.watchFailures(ctx, func() {
		timeout.Stop()
		markReady()
	})
}

// WaitUntilReady returns once the state from before the start has been loaded, so that a restart forgets nothing.
func (c *Cluster) WaitUntilReady(ctx context.Context) {
	select {
	case <-c.ready:
	case <-ctx.Done():
	}
}

// Observe adds an observer. Call it from a plugin's factory.
func (c *Cluster) Observe(observer Observer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	observers := append(slices.Clone(*c.observers.Load()), observer)
	c.observers.Store(&observers)
}

// Enforce notes that a profile keeps pods off the nodes that the model says would reject them.
// Call it from a plugin's factory.
func (c *Cluster) Enforce(profile string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.enforcing.Insert(profile)
}

// Enforces tells whether Enforce was called for the profile.
func (c *Cluster) Enforces(profile string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.enforcing.Has(profile)
}

// AnyTroubled tells whether some node is under pressure or shutting down.
func (c *Cluster) AnyTroubled() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.troubled) > 0
}

// PodsOn returns the pods that are bound to a node and have not ended.
func (c *Cluster) PodsOn(node string) []*v1.Pod { return c.indexed(byNode, node) }

func (c *Cluster) indexed(index, key string) []*v1.Pod {
	objects, _ := c.pods.ByIndex(index, key) // Fails only on an unknown index.
	pods := make([]*v1.Pod, len(objects))
	for i, object := range objects {
		pods[i] = object.(*v1.Pod)
	}
	return pods
}

// Current returns the newest state of a pod, or nil if it has ended.
func (c *Cluster) Current(pod *v1.Pod) *v1.Pod {
	object, _, _ := c.pods.Get(pod) // Fails only on an object without a name.
	if current, found := object.(*v1.Pod); found && current.UID == pod.UID {
		return current
	}
	return nil
}

func (c *Cluster) podChanged(before, after *v1.Pod) {
	switch {
	case after == nil:
		c.Release(before)
		if before.Spec.NodeName != "" && before.DeletionTimestamp == nil {
			c.started.put(before.UID, before.Status.StartTime != nil, time.Now())
		}
	case after.Spec.NodeName != "" && (before == nil || before.Spec.NodeName == ""):
		c.Release(after)
	}
	c.followNominations(before, after)
	for _, o := range *c.observers.Load() {
		if o.Pod != nil {
			o.Pod(before, after)
		}
	}
}

func (c *Cluster) nodeChanged(before, after *v1.Node) {
	c.mu.Lock()
	if before != nil {
		c.troubled.Delete(before.Name)
	}
	if after != nil && admission.Troubled(after) {
		c.troubled.Insert(after.Name)
	}
	c.mu.Unlock()
	for _, o := range *c.observers.Load() {
		if o.Node != nil {
			o.Node(before, after)
		}
	}
}

func (c *Cluster) knowledgeChanged(node string) {
	for _, o := range *c.observers.Load() {
		if o.Knowledge != nil {
			o.Knowledge(node)
		}
	}
}
