package source

import (
	"context"
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/words"
)

// longestChain bounds the owners above an object, since a tenant can build a chain of any length.
const longestChain = 16

// Owner is a link in a chain of owners.
type Owner struct {
	answer.Ref
	UID types.UID
}

// owners is what is known of the objects that owner references name. Whoever makes an object can put any text in
// its references, another tenant's UID included, so an owner is known by its whole identity and not by its UID.
type owners struct {
	// above has each object that may exist, with the reference to its own owner or nil.
	above map[Owner]*metav1.OwnerReference
	// absent are the references that name no object.
	absent map[Owner]bool
	// unreadable are the reads that have failed once, and are not tried again.
	unreadable map[Read]bool
}

func newOwners() owners {
	return owners{above: map[Owner]*metav1.OwnerReference{}, absent: map[Owner]bool{}, unreadable: map[Read]bool{}}
}

// ownerOf is the object's controller or, as some operators set none, its first owner.
func ownerOf(object metav1.Object) *metav1.OwnerReference {
	if controller := metav1.GetControllerOf(object); controller != nil {
		return controller
	}
	if owners := object.GetOwnerReferences(); len(owners) > 0 {
		return new(owners[0])
	}
	return nil
}

// Remember saves Owners from asking for an object that has been read anyway.
func (c *Cluster) Remember(ref answer.Ref, object metav1.Object) {
	c.owners.above[Owner{ref, object.GetUID()}] = ownerOf(object)
}

// Owners is the chain from the object's own owner to the topmost that can be found. It ends before a reference that
// names no object, so its links are fit for a request or a suggested command. Each is asked for once.
func (c *Cluster) Owners(ctx context.Context, object metav1.Object) []Owner {
	return c.chain(object, func(owner Owner) bool {
		if !c.owners.absent[owner] && !c.findOwner(ctx, owner) {
			c.owners.absent[owner] = true
		}
		return !c.owners.absent[owner]
	})
}

// KnownOwners is like Owners, but goes no further than the objects remembered. Its last link may be made up, so use it
// only for comparing.
func (c *Cluster) KnownOwners(object metav1.Object) []Owner {
	return c.chain(object, func(Owner) bool { return true })
}

// chain calls accept for each owner that is not yet known.
func (c *Cluster) chain(object metav1.Object, accept func(Owner) bool) []Owner {
	var chain []Owner
	for ref := ownerOf(object); ref != nil && len(chain) < longestChain; {
		kind := schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind)
		owner := Owner{answer.Ref{Group: kind.Group, Kind: kind.Kind, Namespace: object.GetNamespace(), Name: ref.Name}, ref.UID}
		// Nothing stops owner references from forming a ring.
		if _, known := c.owners.above[owner]; slices.Contains(chain, owner) || !known && !accept(owner) {
			break
		}
		chain, ref = append(chain, owner), c.owners.above[owner]
	}
	return chain
}

// findOwner tells whether an owner exists. One that cannot be read is taken to, if its kind is served and its name is plain.
func (c *Cluster) findOwner(ctx context.Context, owner Owner) bool {
	// A node owns its mirror pods, but their spec is not in it, and there may be thousands to ask for.
	if owner.Group == "" && owner.Kind == "Node" || !words.PlainName(owner.Name) || c.err != nil {
		return false
	}
	mapping, err := c.Mapper.RESTMapping(schema.GroupKind{Group: owner.Group, Kind: owner.Kind})
	if err != nil {
		return false
	}
	read := Read{Resource: mapping.Resource.GroupResource().String(), Effect: "what owns them is unknown"}
	if mapping.Scope.Name() == meta.RESTScopeNameNamespace {
		read.Namespace = owner.Namespace
	}
	if c.owners.unreadable[read] {
		return true
	}
	object, err := c.metadata.Resource(mapping.Resource).Namespace(read.Namespace).Get(ctx, owner.Name, metav1.GetOptions{})
	switch _, answered := errors.AsType[*apierrors.StatusError](err); {
	case err == nil && object.UID == owner.UID:
		c.Remember(owner.Ref, object)
		return true
	case err == nil, apierrors.IsNotFound(err), apierrors.IsMethodNotSupported(err):
		return false
	case answered && !apierrors.IsForbidden(err):
		// A tenant can name a kind whose webhook or API server is down. That must not void the whole answer.
		c.Lack(read, err)
	default:
		c.Done(read, err)
	}
	c.owners.unreadable[read] = true
	return true
}

// TopOwner is the object that a person would change to change this one, or nil if nothing owns it.
func (c *Cluster) TopOwner(ctx context.Context, object metav1.Object) *answer.Ref {
	chain := c.Owners(ctx, object)
	if len(chain) == 0 {
		return nil
	}
	return &chain[len(chain)-1].Ref
}
