package guard

import (
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/informers"
	coordinationinformers "k8s.io/client-go/informers/coordination/v1"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
)

// sharedCaches hold the objects that more than one check reads.
type sharedCaches struct {
	factory             informers.SharedInformerFactory
	pods, nodes, leases cache.SharedIndexInformer
	namespaces          corelisters.NamespaceLister
}

func newSharedCaches(client kubernetes.Interface, schedulerLease cache.ObjectName) *sharedCaches {
	f := informers.NewSharedInformerFactoryWithOptions(client, 0, informers.WithTransform(trim))
	return &sharedCaches{
		factory: f,
		pods: f.InformerFor(&v1.Pod{}, func(kubernetes.Interface, time.Duration) cache.SharedIndexInformer {
			return coreinformers.NewFilteredPodInformer(client, "", 0, cache.Indexers{},
				func(o *metav1.ListOptions) { o.FieldSelector = "status.phase!=Failed,status.phase!=Succeeded" })
		}),
		nodes:      f.Core().V1().Nodes().Informer(),
		namespaces: f.Core().V1().Namespaces().Lister(),
		leases: f.InformerFor(&coordinationv1.Lease{}, func(kubernetes.Interface, time.Duration) cache.SharedIndexInformer {
			return coordinationinformers.NewFilteredLeaseInformer(client, schedulerLease.Namespace, 0, nil, func(o *metav1.ListOptions) {
				o.FieldSelector = fields.OneTermEqualSelector(metav1.ObjectNameField, schedulerLease.Name).String()
			})
		}),
	}
}

// namespace returns nil if there is none of that name.
func (c *sharedCaches) namespace(name string) *v1.Namespace {
	namespace, _ := c.namespaces.Get(name) // Fails only on a name that is not there.
	return namespace
}
