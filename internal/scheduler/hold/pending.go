package hold

import (
	"context"
	"sync"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	fwk "k8s.io/kube-scheduler/framework"

	"headroom.internal/headroom/internal/state/nodes"
)

// Every handler of an informer has a queue and two goroutines that each event passes through, so all plugins of a
// scheduler share one.
var (
	forgettersMu sync.RWMutex
	forgetters   = map[informers.SharedInformerFactory][]func(types.UID){}
)

// onPlaced calls forget when a pending pod is bound or deleted.
func onPlaced(ctx context.Context, handle fwk.Handle, forget func(types.UID)) error {
	factory := handle.SharedInformerFactory()
	forgettersMu.Lock()
	defer forgettersMu.Unlock()
	if forgetters[factory] = append(forgetters[factory], forget); len(forgetters[factory]) > 1 {
		return nil
	}
	context.AfterFunc(ctx, func() {
		forgettersMu.Lock()
		defer forgettersMu.Unlock()
		delete(forgetters, factory)
	})
	_, err := factory.Core().V1().Pods().Informer().AddEventHandler(nodes.Changes(func(before, after *v1.Pod) {
		if before == nil || after != nil && (before.Spec.NodeName != "" || after.Spec.NodeName == "") {
			return
		}
		forgettersMu.RLock()
		all := forgetters[factory]
		forgettersMu.RUnlock()
		for _, forget := range all {
			forget(before.UID)
		}
	}))
	return err
}

// Notes keeps a value for each pod from one attempt to the next, until the pod is bound or deleted.
type Notes[T any] struct {
	handle fwk.Handle

	mu    sync.Mutex
	byPod map[types.UID]*T
}

// NewNotes returns empty Notes. Call it from a plugin's factory.
func NewNotes[T any](ctx context.Context, handle fwk.Handle) (*Notes[T], error) {
	n := &Notes[T]{handle: handle, byPod: map[types.UID]*T{}}
	return n, onPlaced(ctx, handle, func(pod types.UID) {
		n.mu.Lock()
		defer n.mu.Unlock()
		delete(n.byPod, pod)
	})
}

// Of returns a pod's value, which starts as the zero one. Only the scheduling cycle may use it.
func (n *Notes[T]) Of(pod *v1.Pod) *T {
	n.mu.Lock()
	defer n.mu.Unlock()
	note := n.byPod[pod.UID]
	if note == nil {
		note = new(T)
		// A pod that was deleted during its attempt would never be forgotten.
		current, err := n.handle.SharedInformerFactory().Core().V1().Pods().Lister().Pods(pod.Namespace).Get(pod.Name)
		if err == nil && current.UID == pod.UID {
			n.byPod[pod.UID] = note
		}
	}
	return note
}
