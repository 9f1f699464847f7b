// Package runtimeclasses knows the runtime handler that each RuntimeClass names.
//
// It has an informer of its own. A program waits for every informer of its shared factory, so one there would keep
// it from starting where it may not read RuntimeClasses.
package runtimeclasses

import (
	"context"
	"sync/atomic"

	nodeinformers "k8s.io/client-go/informers/node/v1"
	"k8s.io/client-go/kubernetes"
	nodelisters "k8s.io/client-go/listers/node/v1"
	"k8s.io/client-go/tools/cache"
)

// Watch is safe for concurrent use.
type Watch struct {
	informer cache.SharedIndexInformer
	classes  nodelisters.RuntimeClassLister
	failed   atomic.Bool
}

// Start watches until ctx ends.
func Start(ctx context.Context, client kubernetes.Interface) (*Watch, error) {
	w := &Watch{informer: nodeinformers.NewRuntimeClassInformer(client, 0, nil)}
	w.classes = nodelisters.NewRuntimeClassLister(w.informer.GetIndexer())
	err := w.informer.SetWatchErrorHandlerWithContext(func(ctx context.Context, r *cache.Reflector, err error) {
		w.failed.Store(true)
		cache.DefaultWatchErrorHandler(ctx, r, err)
	})
	if err != nil {
		return nil, err
	}
	go w.informer.RunWithContext(ctx)
	return w, nil
}

// WaitForFirstRead returns once the classes have been read, or reading them has failed.
func (w *Watch) WaitForFirstRead(ctx context.Context) {
	cache.WaitForCacheSync(ctx.Done(), func() bool { return w.informer.HasSynced() || w.failed.Load() })
}

// Handler is an admission.RuntimeClasses.
func (w *Watch) Handler(class string) (handler string, known bool) {
	found, err := w.classes.Get(class)
	if err != nil {
		return "", false
	}
	return found.Handler, true
}

// OnChange calls changed when a class may have a new handler. A deletion is no such change: until the class is back,
// its pods can start nowhere.
func (w *Watch) OnChange(changed func()) error {
	_, err := w.informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(any) { changed() },
		UpdateFunc: func(_, _ any) { changed() },
	})
	return err
}
