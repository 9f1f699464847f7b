package workloads

import (
	"context"
	"errors"
	"time"

	v1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"headroom.internal/headroom/internal/model/quota"
	"headroom.internal/headroom/internal/model/rollout"
	"headroom.internal/headroom/internal/model/workload"
)

const byOwner = "owner"

// caches hold what the check needs of the cluster, and no more.
type caches struct {
	factory informers.SharedInformerFactory
	owned   *ownedPods
	// ownedFeed tells when owned is loaded.
	ownedFeed cache.ResourceEventHandlerRegistration

	nodes, claims                                   cache.SharedIndexInformer
	quotas, limitRanges                             cache.SharedIndexInformer
	priorityClasses, runtimeClasses, storageClasses cache.SharedIndexInformer
	replicaSets, controllerRevisions                cache.SharedIndexInformer
	// scalable is by resource.
	scalable map[string]cache.SharedIndexInformer
}

func newCaches(client kubernetes.Interface, pods, nodes cache.SharedIndexInformer) (*caches, error) {
	f := informers.NewSharedInformerFactoryWithOptions(client, 0, informers.WithTransform(trim))
	core, apps := f.Core().V1(), f.Apps().V1()
	c := &caches{
		factory:             f,
		owned:               newOwnedPods(),
		nodes:               nodes,
		claims:              core.PersistentVolumeClaims().Informer(),
		quotas:              core.ResourceQuotas().Informer(),
		limitRanges:         core.LimitRanges().Informer(),
		priorityClasses:     f.Scheduling().V1().PriorityClasses().Informer(),
		runtimeClasses:      f.Node().V1().RuntimeClasses().Informer(),
		storageClasses:      f.Storage().V1().StorageClasses().Informer(),
		replicaSets:         apps.ReplicaSets().Informer(),
		controllerRevisions: apps.ControllerRevisions().Informer(),
	}
	c.scalable = map[string]cache.SharedIndexInformer{
		"deployments": apps.Deployments().Informer(), "statefulsets": apps.StatefulSets().Informer(), "replicasets": c.replicaSets,
	}
	owners := cache.Indexers{byOwner: revisionOwner}
	var err error
	c.ownedFeed, err = pods.AddEventHandler(c.owned)
	return c, errors.Join(err, c.replicaSets.AddIndexers(owners), c.controllerRevisions.AddIndexers(owners))
}

// start returns once the caches are loaded, or ctx has ended.
func (c *caches) start(ctx context.Context) {
	c.factory.Start(ctx.Done())
	c.factory.WaitForCacheSync(ctx.Done())
	cache.WaitForCacheSync(ctx.Done(), c.ownedFeed.HasSynced)
}

func revisionOwner(object any) ([]string, error) {
	if revision := object.(*summary).revision; revision != nil {
		return []string{string(revision.Owner)}, nil
	}
	return nil, nil
}

func typed[T any](objects []any) []T {
	result := make([]T, len(objects))
	for i, object := range objects {
		result[i] = object.(T)
	}
	return result
}

func all[T any](informer cache.SharedIndexInformer) []T { return typed[T](informer.GetStore().List()) }

func indexed[T any](informer cache.SharedIndexInformer, index, key string) []T {
	objects, _ := informer.GetIndexer().ByIndex(index, key) // Fails only on an index that does not exist.
	return typed[T](objects)
}

// named returns nil if there is no such object.
func named[T any](informer cache.SharedIndexInformer, namespace, name string) *T {
	object, _, _ := informer.GetStore().GetByKey(cache.NewObjectName(namespace, name).String()) // Never fails.
	result, _ := object.(*T)
	return result
}

// limits are the quotas and LimitRanges of a namespace.
func (c *caches) limits(namespace string) quota.Rules {
	return quota.Rules{
		Quotas:      indexed[*v1.ResourceQuota](c.quotas, cache.NamespaceIndex, namespace),
		LimitRanges: indexed[*v1.LimitRange](c.limitRanges, cache.NamespaceIndex, namespace),
	}
}

// volumeOf is empty for a claim that is not there, not bound, or being deleted.
func (c *caches) volumeOf(namespace, claim string) string {
	if cached := named[summary](c.claims, namespace, claim); cached != nil {
		return cached.volume
	}
	return ""
}

// state adds to those limits the rest of what a forecast for the workload needs.
func (c *caches) state(namespace string, limits quota.Rules, w *workload.Workload) rollout.State {
	s := rollout.State{Rules: limits, Now: time.Now()}
	s.PriorityClasses = all[*schedulingv1.PriorityClass](c.priorityClasses)
	s.RuntimeClasses = all[*nodev1.RuntimeClass](c.runtimeClasses)
	s.StorageClasses = all[*storagev1.StorageClass](c.storageClasses)
	owners := []string{terminatingIn(namespace), string(w.UID)}
	for _, set := range indexed[*summary](c.replicaSets, byOwner, string(w.UID)) {
		s.Revisions = append(s.Revisions, set.revision)
		owners = append(owners, string(set.UID))
	}
	s.Pods = c.owned.of(owners)
	for _, revision := range indexed[*summary](c.controllerRevisions, byOwner, string(w.UID)) {
		s.Revisions = append(s.Revisions, revision.revision)
	}
	s.Claims = func(yield func(string) bool) {
		for _, claim := range indexed[*summary](c.claims, cache.NamespaceIndex, namespace) {
			if !yield(claim.Name) {
				return
			}
		}
	}
	if w.Kind == workload.DaemonSet {
		s.Nodes = all[*v1.Node](c.nodes)
	}
	return s
}
