package source

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"headroom.internal/headroom/internal/cli/answer"
)

// Owner is a link in a chain of owners.
type Owner struct {
	answer.Ref
	UID types.UID
}

// ownerOf is the object's controller or, as some operators set none, its first owner.
func ownerOf(object metav1.Object) *metav1.OwnerReference {
	if controller := metav1.GetControllerOf(object); controller != nil {
		return controller
	}
	if owners := object.GetOwnerReferences(); len(owners) > 0 {
		first := owners[0]
		return &first
	}
	return nil
}

// Remember saves Owners from asking for an object that has been read anyway.
func (c *Cluster) Remember(object metav1.Object) { c.owners[object.GetUID()] = ownerOf(object) }

// Owners is the chain from the object's own owner to the topmost that can be found. Each is asked for once.
func (c *Cluster) Owners(ctx context.Context, object metav1.Object) []Owner {
	return c.chain(object, func(ref *metav1.OwnerReference) { c.fetchOwner(ctx, object.GetNamespace(), ref) })
}

// KnownOwners is like Owners, but goes no further than the objects remembered.
func (c *Cluster) KnownOwners(object metav1.Object) []Owner {
	return c.chain(object, func(*metav1.OwnerReference) {})
}

func (c *Cluster) chain(object metav1.Object, fetch func(*metav1.OwnerReference)) []Owner {
	var chain []Owner
	for ref := ownerOf(object); ref != nil; ref = c.owners[ref.UID] {
		// Nothing stops owner references from forming a ring.
		if slices.ContainsFunc(chain, func(o Owner) bool { return o.UID == ref.UID }) {
			break
		}
		kind := schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind)
		chain = append(chain, Owner{answer.Ref{Group: kind.Group, Kind: kind.Kind, Namespace: object.GetNamespace(), Name: ref.Name}, ref.UID})
		if _, known := c.owners[ref.UID]; !known {
			fetch(ref)
		}
	}
	return chain
}

func (c *Cluster) fetchOwner(ctx context.Context, namespace string, ref *metav1.OwnerReference) {
	c.owners[ref.UID] = nil
	if ref.Kind == "Node" {
		return // It owns a mirror pod, and there may be thousands.
	}
	mapping, err := c.Mapper.RESTMapping(schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind())
	if err != nil || c.err != nil {
		return // The kind is no longer served, so the chain ends here.
	}
	if mapping.Scope.Name() == meta.RESTScopeNameRoot {
		namespace = ""
	}
	owner, err := c.metadata.Resource(mapping.Resource).Namespace(namespace).Get(ctx, ref.Name, metav1.GetOptions{})
	c.Done(Read{Resource: mapping.Resource.GroupResource().String(), Namespace: namespace, Effect: "what owns them is unknown"}, err)
	if err == nil && owner.UID == ref.UID {
		c.Remember(owner)
	}
}

// TopOwner is the object that a person would change to change this one, or nil if nothing owns it.
func (c *Cluster) TopOwner(ctx context.Context, object metav1.Object) *answer.Ref {
	chain := c.Owners(ctx, object)
	if len(chain) == 0 {
		return nil
	}
	return &chain[len(chain)-1].Ref
}
