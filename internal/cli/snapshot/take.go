package snapshot

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/pager"

	"headroom.internal/headroom/internal/cli/manifest"
	"headroom.internal/headroom/internal/cli/source"
	"headroom.internal/headroom/internal/cli/withhold"
	"headroom.internal/headroom/internal/model/kinds"
)

// taker is the taking of one snapshot.
type taker struct {
	*source.Cluster
	dynamic dynamic.Interface
	filter  *withhold.Filter
	size    int
	// owners are the kinds that saved objects name as owners, and counted the resources whose number matters.
	owners  sets.Set[schema.GroupKind]
	counted sets.Set[schema.GroupResource]
}

// Take reads a cluster. What the user may not read is left out, and shows among the cluster's gaps.
func Take(ctx context.Context, c *source.Cluster, catalog *kinds.Catalog) (*File, error) {
	f := &File{Kind: kind, Format: format, TakenAt: c.Now, Namespace: c.Namespace, Salt: withhold.Salt(rand.Text()), GuardAnswers: map[string]bool{}}
	t := &taker{Cluster: c, filter: withhold.NewFilter(f.Salt, catalog), owners: sets.New[schema.GroupKind](),
		counted: sets.New(v1.Resource("configmaps"), v1.Resource("serviceaccounts"))}
	var err error
	if f.ServerTime, err = c.ServerTime(ctx); err != nil {
		return nil, err
	}
	if t.dynamic, err = c.Dynamic(); err != nil {
		return nil, err
	}
	if f.Resources, err = discover(c.Discovery()); err != nil {
		return nil, err
	}

	saved := sets.New[schema.GroupResource]()
	for _, r := range f.Resources {
		custom := !manifest.BuiltIn(r.API.Group) && !strings.HasSuffix(r.API.Group, "metrics.k8s.io") && !catalog.Podless(r.kind().GroupKind())
		// Another version of an unknown kind would only repeat its objects.
		if name := r.resource().GroupResource(); t.filter.Knows(name) || catalog.Describe(r.kind()) != nil || custom && r.API.Namespaced && !saved.Has(name) {
			saved.Insert(name)
			t.save(ctx, r, t.listWhole)
		}
	}
	for _, r := range f.Resources {
		if name := r.resource().GroupResource(); !saved.Has(name) && (t.owners.Has(r.kind().GroupKind()) || t.counted.Has(name)) {
			saved.Insert(name)
			t.save(ctx, r, t.listNames)
		}
	}
	for _, namespace := range slices.Compact([]string{c.Namespace, metav1.NamespaceDefault}) {
		if answers, err := c.GuardAnswers(ctx, namespace); err == nil {
			f.GuardAnswers[namespace] = answers
		}
	}
	return f, c.Err()
}

// discover puts the preferred version of each group first. A group that does not answer is left out.
func discover(client discovery.DiscoveryInterface) (resources []*Resource, err error) {
	groups, lists, err := client.ServerGroupsAndResources()
	if err != nil && !discovery.IsGroupDiscoveryFailedError(err) {
		return nil, err
	}
	byVersion := map[string][]metav1.APIResource{}
	for _, list := range lists {
		byVersion[list.GroupVersion] = list.APIResources
	}
	for _, group := range groups {
		for _, version := range slices.Concat([]metav1.GroupVersionForDiscovery{group.PreferredVersion}, group.Versions) {
			for _, api := range byVersion[version.GroupVersion] {
				if api.Group, api.Version = group.Name, version.Version; !strings.Contains(api.Name, "/") {
					resources = append(resources, &Resource{API: api})
				}
			}
			delete(byVersion, version.GroupVersion)
		}
	}
	return resources, nil
}

func (r *Resource) resource() schema.GroupVersionResource {
	return r.kind().GroupVersion().WithResource(r.API.Name)
}

func (r *Resource) kind() schema.GroupVersionKind {
	return schema.GroupVersionKind{Group: r.API.Group, Version: r.API.Version, Kind: r.API.Kind}
}

// A lister adds a resource's objects of one namespace, or of all.
type lister func(ctx context.Context, r *Resource, namespace string) error

// save falls back on the namespaces that commands fall back on.
func (t *taker) save(ctx context.Context, r *Resource, list lister) {
	if t.Err() != nil || !slices.Contains(r.API.Verbs, "list") {
		return
	}
	name := r.resource().GroupResource()
	read := source.Read{Resource: name.String(), Effect: "they are not in the snapshot"}
	err := list(ctx, r, "")
	if r.Whole = err == nil; r.Whole {
		return
	}
	r.Items = nil
	if apierrors.IsForbidden(err) && r.API.Namespaced {
		for _, namespace := range sets.List(sets.New(t.Namespace, metav1.NamespaceSystem, v1.NamespaceNodeLease)) {
			if before := r.Items; list(ctx, r, namespace) == nil {
				r.Namespaces = append(r.Namespaces, namespace)
				read.Effect = "only those in " + strings.Join(r.Namespaces, ", ") + " are in the snapshot"
			} else {
				r.Items = before
			}
		}
	}
	if apierrors.ReasonForError(err) != metav1.StatusReasonUnknown && !apierrors.IsForbidden(err) && !t.filter.Knows(name) {
		t.Lack(read, err) // A kind whose conversion webhook is down must not cost the whole snapshot.
	} else {
		t.Done(read, err)
	}
}

func (t *taker) listWhole(ctx context.Context, r *Resource, namespace string) error {
	name := r.resource().GroupResource()
	// Of the cluster's rights and webhooks, only Headroom's own are looked at.
	onlyOwn := name.Group == "rbac.authorization.k8s.io" || name.Group == "admissionregistration.k8s.io"
	return each(ctx, t.dynamic.Resource(r.resource()).Namespace(namespace).List, func(item runtime.Object) error {
		object := item.(*unstructured.Unstructured)
		if onlyOwn && !strings.HasPrefix(object.GetName(), "headroom") {
			return nil
		}
		if name == v1.Resource("resourcequotas") {
			t.noteCounted(object)
		}
		return t.add(r, t.filter.Object(name, object))
	})
}

// listNames does not even fetch the objects' content.
func (t *taker) listNames(ctx context.Context, r *Resource, namespace string) error {
	return each(ctx, t.Metadata().Resource(r.resource()).Namespace(namespace).List, func(item runtime.Object) error {
		content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(item)
		if err != nil {
			return err
		}
		object := &unstructured.Unstructured{Object: content}
		object.SetGroupVersionKind(r.kind())
		return t.add(r, withhold.Name(object))
	})
}

func each[L runtime.Object](ctx context.Context, list source.Lister[L], visit func(runtime.Object) error) error {
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return list(ctx, options)
	})
	pages.PageBufferSize = 0
	return pages.EachListItem(ctx, metav1.ListOptions{}, visit)
}

func (t *taker) add(r *Resource, object *unstructured.Unstructured) error {
	for _, owner := range object.GetOwnerReferences() {
		t.owners.Insert(schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind())
	}
	item, err := json.Marshal(object.Object)
	if t.size += len(item); t.size > MaxBytes {
		return fmt.Errorf("the cluster is too large: %w", errTooLarge)
	}
	r.Items = append(r.Items, item)
	return err
}

// noteCounted notes what a quota counts, since applying an object adds to a count only if it does not exist yet.
func (t *taker) noteCounted(quota *unstructured.Unstructured) {
	hard, _, _ := unstructured.NestedMap(quota.Object, "spec", "hard")
	for name := range hard {
		t.counted.Insert(schema.ParseGroupResource(strings.TrimPrefix(name, "count/")))
	}
}
