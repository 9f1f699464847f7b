package rejections

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"headroom.internal/headroom/internal/model/lessons"
	"headroom.internal/headroom/internal/state/nodes"
)

const byPod = "pod"

// DriverFailure is a pod whose devices a DRA driver has failed to prepare.
type DriverFailure struct {
	Pod     *v1.Pod
	Message string
	At      time.Time
}

// Drivers follows the failures of DRA drivers, of which only the kubelets' Events tell.
// Listing Events is costly, so it starts only once some pod waits for DRA devices.
type Drivers struct {
	state     *nodes.State
	events    cache.SharedIndexInformer
	handled   cache.ResourceEventHandlerRegistration
	observers []func(DriverFailure)
	// needed is closed at the first such pod.
	needed chan struct{}
	// unreadable is set where Events may not be read. Nothing is learnt there, and nothing waits.
	unreadable atomic.Bool
}

// NewDrivers must be called before the state's informers start.
func NewDrivers(state *nodes.State, client kubernetes.Interface) (*Drivers, error) {
	d := &Drivers{state: state, needed: make(chan struct{})}
	d.events = coreinformers.NewFilteredEventInformer(client, metav1.NamespaceAll, 0,
		cache.Indexers{byPod: func(object any) ([]string, error) {
			return []string{string(object.(*v1.Event).InvolvedObject.UID)}, nil
		}},
		func(o *metav1.ListOptions) {
			o.FieldSelector = fields.OneTermEqualSelector("reason", lessons.Unprepared).String()
		})
	err := d.events.SetWatchErrorHandlerWithContext(func(ctx context.Context, r *cache.Reflector, err error) {
		d.unreadable.Store(true)
		cache.DefaultWatchErrorHandler(ctx, r, err)
	})
	if err != nil {
		return nil, err
	}
	d.handled, err = d.events.AddEventHandler(cache.ResourceEventHandlerDetailedFuncs{
		AddFunc:    func(object any, listed bool) { d.saw(object.(*v1.Event), listed) },
		UpdateFunc: func(_, object any) { d.saw(object.(*v1.Event), false) },
	})
	need := sync.OnceFunc(func() { close(d.needed) })
	state.Observe(nodes.Observer{Pod: func(before, after *v1.Pod) {
		if after != nil && lessons.AwaitsDevices(after) && (before == nil || before.Spec.NodeName == "") {
			need()
			d.recall(after.UID)
		}
	}})
	return d, err
}

// Observe adds an observer, which must not block. Call it before Start.
func (d *Drivers) Observe(failed func(DriverFailure)) { d.observers = append(d.observers, failed) }

// Start watches until ctx ends. If some pod already waits for its devices, it returns only after the first list.
func (d *Drivers) Start(ctx context.Context) {
	if len(d.observers) == 0 {
		return
	}
	go func() {
		select {
		case <-d.needed:
			d.events.RunWithContext(ctx)
		case <-ctx.Done():
		}
	}()
	select {
	case <-d.needed:
		cache.WaitForCacheSync(ctx.Done(), func() bool { return d.handled.HasSynced() || d.unreadable.Load() })
	default:
	}
}

// recall takes in the Events that came before the news of their pod's bind.
func (d *Drivers) recall(pod types.UID) {
	events, _ := d.events.GetIndexer().ByIndex(byPod, string(pod)) // Fails only on an unknown index.
	for _, event := range events {
		d.saw(event.(*v1.Event), false)
	}
}

func (d *Drivers) saw(event *v1.Event, listed bool) {
	message, blamesDriver := lessons.DriverFailure(event.Message)
	// A tenant can write Events, so one counts only for a pod of its own namespace.
	pod := d.state.Current(&v1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: event.Namespace, Name: event.InvolvedObject.Name, UID: event.InvolvedObject.UID}})
	at := time.Now() // A kubelet's clock need not agree with ours.
	if listed && event.LastTimestamp.Time.Before(at) {
		at = event.LastTimestamp.Time
	}
	if !blamesDriver || pod == nil || !lessons.AwaitsDevices(pod) || time.Since(at) > lessons.StrandedSpan {
		return
	}
	for _, failed := range d.observers {
		failed(DriverFailure{Pod: pod, Message: message, At: at})
	}
}
