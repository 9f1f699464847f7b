package source

import (
	"context"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"headroom.internal/headroom/internal/cli/answer"
)

// CustomDescendants finds the custom resources below a namespaced one. Owner references point only upwards, so it
// lists the kinds whose API group is under the same domain, where an operator keeps its own.
func (c *Cluster) CustomDescendants(ctx context.Context, ancestor *unstructured.Unstructured) (found []*unstructured.Unstructured) {
	namespace := ancestor.GetNamespace()
	isAncestor := func(owner Owner) bool { return owner.UID == ancestor.GetUID() }
	for _, kind := range c.relatedKinds(ancestor) {
		read := Read{Resource: kind.resource.GroupResource().String(), Namespace: namespace, Effect: "pods that one of them lacks are not seen"}
		list := dispensable(c, read, c.metadata.Resource(kind.resource).Namespace(namespace).List)
		objects, _ := All[*metav1.PartialObjectMetadata](ctx, c, read, list)
		for _, object := range objects {
			if slices.ContainsFunc(c.Owners(ctx, object), isAncestor) {
				ref := answer.Ref{Group: kind.resource.Group, Kind: kind.name, Namespace: namespace, Name: object.Name}
				if document, _ := c.Document(ctx, ref, kind.resource.Version, read.Effect); document != nil {
					found = append(found, document)
				}
			}
		}
	}
	return found
}

type servedKind struct {
	name     string
	resource schema.GroupVersionResource
}

// relatedKinds are the namespaced kinds under the object's domain. A group that cannot be discovered is left out.
func (c *Cluster) relatedKinds(object *unstructured.Unstructured) (related []servedKind) {
	groups, err := c.Discovery().ServerGroups()
	if err != nil || object.GetNamespace() == "" {
		return nil
	}
	for _, group := range groups.Groups {
		if domainOf(group.Name) != domainOf(object.GroupVersionKind().Group) {
			continue
		}
		version := schema.GroupVersion{Group: group.Name, Version: group.PreferredVersion.Version}
		resources, err := c.Discovery().ServerResourcesForGroupVersion(version.String())
		if err != nil {
			continue
		}
		for _, r := range resources.APIResources {
			if r.Namespaced && slices.Contains(r.Verbs, "list") {
				related = append(related, servedKind{r.Kind, version.WithResource(r.Name)})
			}
		}
	}
	return related
}

// domainOf is the last two labels of a group. Unrelated projects share those of Kubernetes, so there it is the whole group.
func domainOf(group string) string {
	if strings.HasSuffix(group, "k8s.io") {
		return group
	}
	labels := strings.Split(group, ".")
	return strings.Join(labels[max(0, len(labels)-2):], ".")
}
