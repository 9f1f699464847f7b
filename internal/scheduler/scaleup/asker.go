// Package scaleup asks a cluster autoscaler for the nodes that held pods need, and cleans up afterwards.
// Package model/scaleup decides what to ask for.
package scaleup

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"
	fwk "k8s.io/kube-scheduler/framework"

	"headroom.internal/headroom/internal/model/message"
	"headroom.internal/headroom/internal/model/refusal"
	"headroom.internal/headroom/internal/model/scaleup"
	"headroom.internal/headroom/internal/scheduler/cluster"
	"headroom.internal/headroom/internal/state/rejections"
)

const (
	interval = time.Second
	// restFactor keeps planning to a twentieth of one CPU, however large the cluster.
	restFactor = 20
	// mostNoted bounds the nodes that are remembered for one pod. Fewer only lead to more rounds of requests.
	mostNoted = 256
	// mostBetweenPlans bounds the bound pods, and the rejected ones, that one plan looks at.
	mostBetweenPlans = 1000
)

// Asker serves all profiles of one scheduler. It is safe for concurrent use.
type Asker struct {
	handle fwk.Handle
	// leading is set by the first scheduling cycle. Only a leader runs one, and it exits when it stops leading.
	leading atomic.Bool

	// The plugins' factories set these, before the informers start.
	profiles map[string]scaleup.Settings
	settings scaleup.Settings
	cluster  *cluster.Cluster

	mu       sync.Mutex
	attempts map[types.UID]attempt
	rejected []*v1.Pod

	// These belong to the goroutine of run.
	pods, nodes cache.Indexer
	requests    requests
	choresDue   map[string]time.Time
}

// attempt is the outcome of a pending pod's latest scheduling cycle.
type attempt struct {
	pod      *v1.Pod
	hiddenOn []string
	placedOn string
}

var (
	askersMu sync.Mutex
	askers   = map[informers.SharedInformerFactory]*Asker{}
)

// For returns the Asker of the handle's scheduler. It does nothing for a profile until Serve is called.
func For(ctx context.Context, handle fwk.Handle) *Asker {
	factory := handle.SharedInformerFactory()
	askersMu.Lock()
	defer askersMu.Unlock()
	if askers[factory] == nil {
		askers[factory] = &Asker{handle: handle, profiles: map[string]scaleup.Settings{}, attempts: map[types.UID]attempt{}}
		context.AfterFunc(ctx, func() {
			askersMu.Lock()
			defer askersMu.Unlock()
			delete(askers, factory)
		})
	}
	return askers[factory]
}

// Serve takes on the handle's profile. With settings that are off, it only removes what earlier ones left behind.
// Call it from a plugin's factory.
func (a *Asker) Serve(ctx context.Context, handle fwk.Handle, settings scaleup.Settings) (err error) {
	if settings.On() {
		if a.settings.On() && a.settings != settings {
			return fmt.Errorf("profile %q has other ScaleUp arguments than an earlier one, but they share one autoscaler and its limits", handle.ProfileName())
		}
		if a.cluster, err = cluster.For(ctx, handle); err != nil {
			return err
		}
		if !a.settings.On() {
			a.cluster.Rejections.Observe(rejections.Observer{Rejected: a.noteRejection})
		}
		a.settings = settings
		registerMetrics()
	}
	if a.profiles[handle.ProfileName()] = settings; len(a.profiles) > 1 {
		return nil
	}
	core := handle.SharedInformerFactory().Core().V1()
	pods, nodes := core.Pods().Informer(), core.Nodes().Informer()
	a.pods, a.nodes = pods.GetIndexer(), nodes.GetIndexer()
	if err := errors.Join(pods.AddIndexers(cache.Indexers{marks: podMarks}), nodes.AddIndexers(cache.Indexers{marks: nodeMarks})); err != nil {
		return err
	}
	go func() {
		if cache.WaitForCacheSync(ctx.Done(), pods.HasSynced, nodes.HasSynced) {
			a.run(ctx)
		}
	}()
	return nil
}

func (a *Asker) run(ctx context.Context) {
	for rest := interval; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(rest):
		}
		a.tidy(ctx, time.Now())
		if a.settings.On() && a.leading.Load() {
			rest = max(interval, restFactor*a.ask(ctx))
		}
	}
}

// Lead notes that a scheduling cycle has begun.
func (a *Asker) Lead() { a.leading.Store(true) }

// Held notes why a pod found no node. It returns what the pod's message should add, if anything.
func (a *Asker) Held(pod *v1.Pod, nodes []fwk.NodeInfo, statuses fwk.NodeToStatusReader) string {
	a.Lead()
	on := a.profiles[pod.Spec.SchedulerName].On()
	var hiddenOn []string
	for _, node := range nodes {
		// Headroom's filters run after the stock ones.
		switch r, refused := message.RefusalIn(statuses.Get(node.Node().Name)); {
		case !refused || r.Cause == refusal.Promised:
		case on && len(hiddenOn) < mostNoted:
			hiddenOn = append(hiddenOn, node.Node().Name)
		case !on && r.Evictable && r.Cause != refusal.InFlight:
			return scaleup.TurnedOff
		}
	}
	a.note(attempt{pod: pod, hiddenOn: hiddenOn})
	return ""
}

// Placed notes that a pod has been given a node.
func (a *Asker) Placed(pod *v1.Pod, node string) { a.note(attempt{pod: pod, placedOn: node}) }

// noteRejection keeps the rejections by new nodes for the next plan.
func (a *Asker) noteRejection(failure rejections.Failure) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.leading.Load() && len(a.rejected) < mostBetweenPlans && scaleup.CameFor(failure.Pod, failure.Node.Object()) {
		a.rejected = append(a.rejected, failure.Pod)
	}
}

func (a *Asker) note(latest attempt) {
	if a.profiles[latest.pod.Spec.SchedulerName].On() {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.attempts[latest.pod.UID] = latest
	}
}
