// Package source reads a cluster for one command: in pages, keeping little, and noting what it may not read.
package source

import (
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/pager"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/words"
	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/state/nodereports"
)

// Cluster is one command's view of a cluster. It is not safe for concurrent use.
//
// A read has three outcomes. It succeeds; or it is forbidden, which makes the answer partial and shows in Header;
// or it fails, which voids the answer: Err then says why, and later reads do nothing.
type Cluster struct {
	kubernetes.Interface
	Options

	config   *rest.Config
	metadata metadata.Interface
	owners   owners
	classes  classes
	profiles lazy[admission.Profile]
	reports  *nodereports.Store
	planned  planned
	// driverFailures are by namespace and pod.
	driverFailures map[string]map[types.UID]string
	gaps           []answer.Gap
	err            error
}

// Options are what the command line says about the cluster.
type Options struct {
	Namespace string
	Now       time.Time
	Mapper    meta.RESTMapper
	// Flags chose this cluster. Suggested commands repeat them, lest they act on another.
	Flags []string
	// Saved is nil for a live cluster.
	Saved *Saved
}

// New returns a view of the cluster. It makes no request.
func New(config *rest.Config, options Options) (*Cluster, error) {
	typed := rest.CopyConfig(config)
	// A dry run of a pod draws warnings that are meant for its controller.
	typed.WarningHandlerWithContext = rest.NoWarnings{}
	typed.ContentType = runtime.ContentTypeProtobuf
	typed.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	client, err := kubernetes.NewForConfig(typed)
	if err != nil {
		return nil, err
	}
	metadataClient, err := metadata.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	return &Cluster{Interface: client, Options: options, config: config, metadata: metadataClient, owners: newOwners()}, nil
}

// Err is the first failure.
func (c *Cluster) Err() error { return c.err }

// Fail voids the answer, unless err is nil.
func (c *Cluster) Fail(err error) {
	if c.err == nil {
		c.err = err
	}
}

// Header opens an answer. Call it after the last read.
func (c *Cluster) Header(kind string) answer.Header {
	return answer.Header{APIVersion: answer.APIVersion, Kind: kind, Missing: c.gaps}
}

// Kubectl is a command to suggest. The namespace may be empty.
func (c *Cluster) Kubectl(namespace string, args ...string) string {
	if namespace != "" {
		args = slices.Concat(args, []string{"-n", namespace})
	}
	// Flags go last: kubectl finds a plugin only when its name comes first.
	return words.Command(slices.Concat([]string{"kubectl"}, args, c.flagsFor(args))...)
}

// Read describes a read, and what an answer lacks without it.
type Read = answer.Gap

// Done records the outcome of a read, and tells whether the result can be trusted.
// What does not exist, be it an object or a whole API, counts as read.
func (c *Cluster) Done(read Read, err error) bool {
	switch {
	case err == nil, apierrors.IsNotFound(err):
		return true
	case apierrors.IsForbidden(err):
		c.addGap(read)
	default:
		c.Fail(fmt.Errorf("reading %s: %w", read.Resource, err))
	}
	return false
}

// Lack records a read that failed, and that the answer can do without.
func (c *Cluster) Lack(read Read, err error) {
	read.Error = err.Error()
	c.addGap(read)
}

func (c *Cluster) addGap(read Read) {
	if !slices.ContainsFunc(c.gaps, func(g answer.Gap) bool { return g.Resource == read.Resource && g.Namespace == read.Namespace }) {
		c.gaps = append(c.gaps, read)
	}
}

// Lister is the List method of a typed client.
type Lister[L runtime.Object] func(context.Context, metav1.ListOptions) (L, error)

func untyped[L runtime.Object](list Lister[L]) Lister[runtime.Object] {
	return func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return list(ctx, options)
	}
}

// dispensable turns a list's failure into a gap, so that a kind whose conversion webhook is down does not void the
// answer about another.
func dispensable[L runtime.Object](c *Cluster, read Read, list Lister[L]) Lister[runtime.Object] {
	return func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		objects, err := list(ctx, options)
		if err != nil && !apierrors.IsForbidden(err) {
			c.Lack(read, err)
			return &metav1.List{}, nil
		}
		return objects, err
	}
}

// Each visits the items of a list, holding only a few pages at a time, and tells whether it saw them all.
func Each[T runtime.Object, L runtime.Object](ctx context.Context, c *Cluster, read Read, list Lister[L], options metav1.ListOptions, visit func(T)) bool {
	if c.err != nil {
		return false
	}
	pages := pager.New(pager.ListPageFunc(untyped(list)))
	pages.PageBufferSize = 0
	// Items are copied out of their page, so that one that is kept does not keep the others.
	return c.Done(read, pages.EachListItemWithAlloc(ctx, options, func(item runtime.Object) error {
		typed, ok := item.(T)
		if !ok {
			return fmt.Errorf("the list holds a %T", item)
		}
		visit(typed)
		return nil
	}))
}

// Object is an object of the API.
type Object interface {
	runtime.Object
	metav1.Object
}

// All returns a whole list, for the kinds of which there are few.
func All[T Object, L runtime.Object](ctx context.Context, c *Cluster, read Read, list Lister[L]) (items []T, ok bool) {
	ok = Each(ctx, c, read, list, metav1.ListOptions{}, func(item T) {
		item.SetManagedFields(nil)
		items = append(items, item)
	})
	return items, ok
}

// Get returns one object. It is nil, with ok true, when there is no such object.
func Get[T any](ctx context.Context, c *Cluster, read Read, get func(context.Context, string, metav1.GetOptions) (*T, error), name string) (object *T, ok bool) {
	if c.err != nil {
		return nil, false
	}
	// The name may come from a tenant's field that nothing validates, such as a volume's claimName.
	if name == "" || len(name) > validation.DNS1123SubdomainMaxLength || len(rest.IsValidPathSegmentName(name)) > 0 {
		return nil, true
	}
	object, err := get(ctx, name, metav1.GetOptions{})
	if err != nil {
		object = nil
	}
	return object, c.Done(read, err)
}
