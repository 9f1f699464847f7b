// Package quotas follows the ResourceQuotas that their namespace has exceeded.
package quotas

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"headroom.internal/headroom/internal/model/quota"
	"headroom.internal/headroom/internal/state/nodes"
)

// startTimeout bounds the wait for the first list of quotas, which the client may not be allowed to read.
const startTimeout = 15 * time.Second

// Exceeded is safe for concurrent use.
type Exceeded struct {
	changed func(namespace string)
	loaded  chan struct{}

	mu          sync.RWMutex
	byNamespace map[string][]*v1.ResourceQuota
}

// Watch runs until ctx ends, and calls changed when a quota changes in a namespace that was over one.
// It has an informer of its own, since a scheduler would wait for ever on one of its factory that cannot list.
func Watch(ctx context.Context, client kubernetes.Interface, changed func(namespace string)) (*Exceeded, error) {
	e := &Exceeded{changed: changed, loaded: make(chan struct{}), byNamespace: map[string][]*v1.ResourceQuota{}}
	informer := coreinformers.NewResourceQuotaInformer(client, metav1.NamespaceAll, 0, nil)
	events, err := informer.AddEventHandler(nodes.Changes(e.quotaChanged))
	if err != nil {
		return nil, err
	}
	go informer.RunWithContext(ctx)
	go func() {
		defer close(e.loaded)
		ctx, cancel := context.WithTimeout(ctx, startTimeout)
		defer cancel()
		cache.WaitForCacheSync(ctx.Done(), events.HasSynced)
	}()
	return e, nil
}

// In returns a namespace's exceeded quotas in the order of their names. It waits for the first list.
func (e *Exceeded) In(namespace string) []*v1.ResourceQuota {
	<-e.loaded
	e.mu.RLock()
	defer e.mu.RUnlock()
	return e.byNamespace[namespace]
}

func (e *Exceeded) quotaChanged(before, after *v1.ResourceQuota) {
	changed := cmp.Or(after, before)
	e.mu.Lock()
	defer e.mu.Unlock()
	was := e.byNamespace[changed.Namespace]
	quotas := slices.DeleteFunc(slices.Clone(was), func(q *v1.ResourceQuota) bool { return q.Name == changed.Name })
	if after != nil && len(quota.Exceeded(after)) > 0 {
		quotas = append(quotas, after)
		slices.SortFunc(quotas, func(a, b *v1.ResourceQuota) int { return strings.Compare(a.Name, b.Name) })
	}
	if e.byNamespace[changed.Namespace] = quotas; len(quotas) == 0 {
		delete(e.byNamespace, changed.Namespace)
	}
	if len(was) > 0 {
		e.changed(changed.Namespace)
	}
}
