// Package apply tells what the API server would say to "kubectl apply" of some files, and to the pods that follow.
// It asks by dry run where it may, and writes nothing. Where it cannot ask, it checks what it can itself.
package apply

import (
	"context"
	"fmt"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/dynamic"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/manifest"
	"headroom.internal/headroom/internal/cli/source"
)

// Review is the API server's answer to one bundle.
type Review struct {
	cluster *source.Cluster
	client  dynamic.Interface
	objects []*object
	byRef   map[answer.Ref]*object
	index
	// pods has the reason for each workload whose pods would be refused.
	pods    map[*manifest.Workload]string
	unasked []answer.Unexamined
	skipped sets.Set[answer.Ref]
	// fetched are the live objects that were looked up beside those of the files.
	fetched map[answer.Ref]lookup
}

// object is one object of the files.
type object struct {
	manifest.Document
	ref answer.Ref
	// mapping is nil if the cluster does not serve the kind.
	mapping *meta.RESTMapping
	lookup
	// result is what the API server would store, if it said so.
	result *unstructured.Unstructured
	// asked is set once the API server has judged it.
	asked   bool
	refusal string
	// overQuota is the API server's refusal for quota, which takes no account of the other objects.
	overQuota string
	// kept tells the user of live fields that the files leave in place.
	kept string
}

// lookup is the outcome of getting a live object. With known set and live nil, there is none.
type lookup struct {
	live  *unstructured.Unstructured
	known bool
}

var (
	crdKind       = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
	namespaceKind = schema.GroupKind{Kind: "Namespace"}
)

// Try reviews every object of the files, and the pods of every workload. It leaves each workload as applying it would.
func Try(ctx context.Context, c *source.Cluster, bundle *manifest.Bundle) *Review {
	r := &Review{cluster: c, byRef: map[answer.Ref]*object{}, pods: map[*manifest.Workload]string{}, fetched: map[answer.Ref]lookup{},
		skipped: sets.New[answer.Ref]()}
	var err error
	r.client, err = c.Dynamic()
	if c.Fail(err); err != nil {
		return r
	}
	for _, document := range bundle.Documents {
		r.add(document, bundle)
	}
	r.index = newIndex(r.objects)
	for _, o := range r.objects {
		o.lookup = r.fetch(ctx, o.mapping, o.ref)
	}
	for _, o := range r.objects {
		r.tryObject(ctx, o)
	}
	r.count(ctx)
	for _, w := range bundle.Workloads {
		r.keepLive(w)
	}
	for _, w := range slices.Concat(bundle.Workloads, bundle.Hooks) {
		r.pods[w] = r.tryPods(ctx, w)
	}
	return r
}

func (r *Review) add(document manifest.Document, bundle *manifest.Bundle) {
	o, kind := &object{Document: document}, document.GroupVersionKind()
	o.mapping, _ = r.cluster.Mapper.RESTMapping(kind.GroupKind(), kind.Version) // tryObject says what its absence means.
	switch own := o.GetNamespace(); {
	case o.mapping != nil && o.mapping.Scope.Name() == meta.RESTScopeNameRoot, manifest.ClusterWide(kind):
		o.SetNamespace("")
	case own == "":
		o.SetNamespace(bundle.Namespace)
	case bundle.NamespaceEnforced && own != bundle.Namespace && o.mapping != nil:
		o.refusal = fmt.Sprintf("its namespace is %q, but --namespace is %q", own, bundle.Namespace)
	}
	dropServerFields(o.Unstructured)
	if o.ref = manifest.RefOf(o.Unstructured); o.ref.Name == "" {
		o.ref.Name = o.GetGenerateName()
	} else if earlier := r.byRef[o.ref]; earlier != nil {
		*earlier = *o // Applied twice, an object ends as it was given last.
		return
	}
	r.objects, r.byRef[o.ref] = append(r.objects, o), o
}

func (r *Review) tryObject(ctx context.Context, o *object) {
	kind := o.GroupVersionKind()
	switch {
	case o.refusal != "":
	case o.mapping == nil && r.defines(kind.GroupKind()):
		r.skip(o.ref, "the files define the kind")
	case o.mapping == nil && r.serves(crdKind) && r.lacks(kind):
		o.refusal = fmt.Sprintf("the cluster has no kind %s in %s", kind.Kind, kind.GroupVersion())
	case o.mapping == nil:
		r.skip(o.ref, "the cluster does not list the kind")
	case o.Hook:
	default:
		if r.cluster.Saved != nil {
			r.skip(o.ref, fromSnapshot)
		} else {
			r.ask(ctx, o)
		}
		if !o.asked {
			o.refusal = r.checkObject(ctx, o)
		}
	}
}

const fromSnapshot = "this is a snapshot"

func (r *Review) skip(ref answer.Ref, reason string) {
	if !r.skipped.Has(ref) {
		r.skipped.Insert(ref)
		r.unasked = append(r.unasked, answer.Unexamined{Object: ref, Reason: reason})
	}
}

func (r *Review) serves(kind schema.GroupKind) bool {
	_, err := r.cluster.Mapper.RESTMapping(kind)
	return err == nil
}

// lacks tells a kind that does not exist from one whose own API server is down.
func (r *Review) lacks(kind schema.GroupVersionKind) bool {
	_, err := r.cluster.Discovery().ServerResourcesForGroupVersion(kind.GroupVersion().String())
	return err == nil || apierrors.IsNotFound(err)
}

// fetch adds no gap to the answer: a dry run that cannot be made is reported as such.
func (r *Review) fetch(ctx context.Context, mapping *meta.RESTMapping, ref answer.Ref) lookup {
	if mapping == nil || ref.Name == "" {
		return lookup{}
	}
	live, err := r.client.Resource(mapping.Resource).Namespace(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
	if err != nil {
		return lookup{known: apierrors.IsNotFound(err)}
	}
	return lookup{live, true}
}

// find looks up a live object that the files do not have.
func (r *Review) find(ctx context.Context, ref answer.Ref) lookup {
	if _, done := r.fetched[ref]; !done {
		mapping, _ := r.cluster.Mapper.RESTMapping(schema.GroupKind{Group: ref.Group, Kind: ref.Kind}) // Without it, nothing is known.
		r.fetched[ref] = r.fetch(ctx, mapping, ref)
	}
	return r.fetched[ref]
}

// missing tells whether an object is known to be neither in the files nor in the cluster.
func (r *Review) missing(ctx context.Context, ref answer.Ref) bool {
	if r.byRef[ref] != nil || ref.Name == "" {
		return false
	}
	found := r.find(ctx, ref)
	return found.known && found.live == nil
}

func namespaceRef(name string) answer.Ref { return answer.Ref{Kind: namespaceKind.Kind, Name: name} }

// Refusals are those of the objects themselves, in the order of the files.
func (r *Review) Refusals() (refusals []answer.Refusal) {
	for _, o := range r.objects {
		if o.refusal != "" {
			refusals = append(refusals, answer.Refusal{Object: o.ref, Reason: o.refusal})
		}
	}
	return refusals
}

// Refuses tells whether an object is among the Refusals.
func (r *Review) Refuses(ref answer.Ref) bool {
	return r.byRef[ref] != nil && r.byRef[ref].refusal != ""
}

// RefusesPods is why a new pod of the workload would be refused, and empty if it would not. Quota is left to forecasts.
func (r *Review) RefusesPods(w *manifest.Workload) string { return r.pods[w] }

// DryRun says what the API server was not asked about.
func (r *Review) DryRun() answer.DryRun {
	return answer.DryRun{Done: len(r.unasked) == 0, Skipped: r.unasked}
}

// namespaceLabels are as they will be once the files are applied.
func (r *Review) namespaceLabels(ctx context.Context, name string) map[string]string {
	all := map[string]string{v1.LabelMetadataName: name}
	layers := []*unstructured.Unstructured{r.find(ctx, namespaceRef(name)).live}
	if o := r.byRef[namespaceRef(name)]; o != nil && o.result != nil {
		layers = []*unstructured.Unstructured{o.result}
	} else if o != nil {
		layers = append(layers, o.Unstructured)
	}
	for _, layer := range layers {
		if layer != nil {
			maps.Copy(all, layer.GetLabels())
		}
	}
	return all
}
