package publish

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"headroom.internal/headroom/internal/base/quantities"
	"headroom.internal/headroom/pkg/apis/nodefacts/v1alpha1"
)

// echoTime is how long the watch may take to show a write before the object is fetched to be sure.
const echoTime = 5 * time.Second

// Facts keeps a node's NodeFacts as the agent wants it. Only Run may be called concurrently.
type Facts struct {
	object[v1alpha1.NodeFacts, *v1alpha1.NodeFacts]
	// wanted is the spec that current was last made to match. It can differ from current's if the CRD is older and prunes a field.
	wanted *v1alpha1.NodeFactsSpec
	// fresh is when current came from the server.
	fresh time.Time

	store    cache.Store
	informer cache.Controller
	// exists is closed by the first success, so that nothing watches a resource that is not installed.
	exists chan struct{}
	once   sync.Once
}

// Facts returns the publisher of one node's facts.
func (c *Client) Facts(nodeName string) (*Facts, error) {
	client, err := c.group(v1alpha1.SchemeGroupVersion, runtime.ContentTypeJSON)
	if err != nil {
		return nil, err
	}
	// Watching metadata alone spares the API server sending every write back in full.
	metadataClient, err := metadata.NewForConfigAndClient(c.config, c.http)
	if err != nil {
		return nil, err
	}
	resource, selector := metadataClient.Resource(v1alpha1.NodeFactsResource), named(nodeName).String()
	f := &Facts{exists: make(chan struct{})}
	f.client, f.resource, f.name, f.decode = client, v1alpha1.NodeFactsResource.Resource, nodeName, decodeFacts
	f.store, f.informer = cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: &cache.ListWatch{
			ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
				options.FieldSelector = selector
				return resource.List(ctx, options)
			},
			WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
				options.FieldSelector = selector
				return resource.Watch(ctx, options)
			},
		},
		ObjectType: &metav1.PartialObjectMetadata{},
		Handler:    cache.ResourceEventHandlerFuncs{},
	})
	return f, nil
}

// decodeFacts keeps only the metadata of an object that it cannot read, which Publish then overwrites.
// The CRD's schema lets through quantities that do not parse, or would take hours to.
func decodeFacts(answer rest.Result, into *v1alpha1.NodeFacts) error {
	if err := answer.Error(); err != nil {
		return err
	}
	body, _ := answer.Raw()
	if quantities.Unmarshal(body, into) == nil {
		return nil
	}
	var head metav1.PartialObjectMetadata
	err := json.Unmarshal(body, &head)
	*into = v1alpha1.NodeFacts{ObjectMeta: head.ObjectMeta}
	return err
}

// Run watches for changes by others until ctx ends.
func (f *Facts) Run(ctx context.Context) {
	select {
	case <-f.exists:
		f.informer.RunWithContext(ctx)
	case <-ctx.Done():
	}
}

// Publish makes no request if the server has these facts already.
func (f *Facts) Publish(ctx context.Context, node *v1.Node, spec *v1alpha1.NodeFactsSpec) error {
	if f.current != nil && f.outdated() {
		f.current = nil
	}
	before, owners := f.current, ownedBy(node)
	err := f.ensure(ctx, func(current *v1alpha1.NodeFacts) *v1alpha1.NodeFacts {
		has := &current.Spec
		if current == before {
			has = f.wanted
		}
		if slices.Equal(current.OwnerReferences, owners) && equality.Semantic.DeepEqual(has, spec) {
			return nil
		}
		next := &v1alpha1.NodeFacts{ObjectMeta: *current.ObjectMeta.DeepCopy(), Spec: *spec}
		next.OwnerReferences, next.ManagedFields = owners, nil
		return next
	})
	if apierrors.IsNotFound(err) {
		return fmt.Errorf("writing the NodeFacts (is its CRD installed?): %w", err)
	} else if err != nil {
		return fmt.Errorf("writing the NodeFacts: %w", err)
	}
	if f.wanted = spec; f.current != before {
		f.fresh = time.Now()
	}
	f.once.Do(func() { close(f.exists) })
	return nil
}

// outdated tells whether someone else may have changed or deleted the object.
func (f *Facts) outdated() bool {
	if item, exists, _ := f.store.GetByKey(f.name); exists {
		if seen := item.(*metav1.PartialObjectMetadata); seen.UID == f.current.UID {
			return seen.Generation > f.current.Generation
		}
	}
	return time.Since(f.fresh) > echoTime
}
