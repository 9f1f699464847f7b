package source

import (
	"context"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"headroom.internal/headroom/internal/cli/words"
)

// Names lists the objects of a type, written as kubectl takes it, in the current namespace if the type has one.
// It leaves out the names that a shell would act on.
func (c *Cluster) Names(ctx context.Context, resource string) (names []string) {
	typed := schema.ParseGroupResource(resource).WithVersion("")
	kind, err := c.Mapper.KindFor(typed)
	if err != nil {
		return nil
	}
	mapping, err := c.Mapper.RESTMapping(kind.GroupKind(), kind.Version)
	if err != nil {
		return nil
	}
	read := Read{Resource: resource}
	if mapping.Scope.Name() == meta.RESTScopeNameNamespace {
		read.Namespace = c.Namespace
	}
	Each(ctx, c, read, c.metadata.Resource(mapping.Resource).Namespace(read.Namespace).List, metav1.ListOptions{},
		func(object *metav1.PartialObjectMetadata) {
			if words.PlainName(object.Name) {
				names = append(names, object.Name)
			}
		})
	return names
}
