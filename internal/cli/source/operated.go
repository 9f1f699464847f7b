package source

import (
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/withhold"
	"headroom.internal/headroom/internal/model/kinds"
)

// Document reads an object of any kind, in the preferred version if none is given. It is nil, with ok true, when
// there is no such object or the cluster does not serve its kind.
func (c *Cluster) Document(ctx context.Context, ref answer.Ref, version, effect string) (document *unstructured.Unstructured, ok bool) {
	mapping, err := c.Mapper.RESTMapping(schema.GroupKind{Group: ref.Group, Kind: ref.Kind}, version)
	if meta.IsNoMatchError(err) {
		return nil, true
	}
	client, clientErr := c.Dynamic()
	c.Fail(err)
	if c.Fail(clientErr); c.err != nil {
		return nil, false
	}
	read := Read{Resource: mapping.Resource.GroupResource().String(), Effect: effect}
	if mapping.Scope.Name() == meta.RESTScopeNameNamespace {
		read.Namespace = ref.Namespace
	}
	return Get(ctx, c, read, func(ctx context.Context, name string, options metav1.GetOptions) (*unstructured.Unstructured, error) {
		return client.Resource(mapping.Resource).Namespace(read.Namespace).Get(ctx, name, options)
	}, ref.Name)
}

// EachDocument visits the objects of a namespaced kind, in the first of the versions that the cluster serves, or else
// in the preferred one if none is given. It visits none if the cluster does not serve the kind.
func (c *Cluster) EachDocument(ctx context.Context, kind schema.GroupKind, versions []string, namespace string, visit func(*unstructured.Unstructured)) {
	mapping, err := c.Mapper.RESTMapping(kind, versions...)
	if err != nil || mapping.Scope.Name() != meta.RESTScopeNameNamespace {
		return
	}
	client, err := c.Dynamic()
	if c.Fail(err); err != nil {
		return
	}
	read := Read{Resource: mapping.Resource.GroupResource().String(), Namespace: namespace, Effect: "pods that one of them lacks are not seen"}
	Each(ctx, c, read, dispensable(c, read, client.Resource(mapping.Resource).Namespace(namespace).List), metav1.ListOptions{}, visit)
}

// Operated is a live custom resource, with the pods of each of its sets.
type Operated struct {
	Object *unstructured.Unstructured
	Sets   []*kinds.Set
	// Pods are by the set's Part.
	Pods map[string][]*v1.Pod

	cluster *Cluster
}

// NewOperated starts with no pods.
func (c *Cluster) NewOperated(ref answer.Ref, object *unstructured.Unstructured, sets []*kinds.Set) *Operated {
	c.Remember(ref, object)
	if c.Saved != nil {
		for _, set := range sets {
			withhold.Restore(object, set)
		}
	}
	return &Operated{Object: object, Sets: sets, Pods: map[string][]*v1.Pod{}, cluster: c}
}

// Offer adds a pod to the first set that it belongs to and that has too few, or else to the first that it belongs to.
func (o *Operated) Offer(ctx context.Context, pod *v1.Pod) {
	matching := slices.DeleteFunc(slices.Clone(o.Sets), func(s *kinds.Set) bool { return !s.Selects(pod) })
	isObject := func(owner Owner) bool { return owner.UID == o.Object.GetUID() }
	if len(matching) == 0 || pod.Namespace != o.Object.GetNamespace() || !slices.ContainsFunc(o.cluster.Owners(ctx, pod), isObject) {
		return
	}
	set := matching[max(0, slices.IndexFunc(matching, func(s *kinds.Set) bool { return len(o.Pods[s.Part]) < int(s.Replicas) }))]
	set.Resemble(pod)
	o.Pods[set.Part] = append(o.Pods[set.Part], Trim(pod))
}
