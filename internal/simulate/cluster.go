package simulate

import (
	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"headroom.internal/headroom/internal/model/admission"
)

// Cluster is what a simulation starts from. NeedsOf tells which parts bear on some pods; the rest may be left out.
// The simulator takes the objects over, and may change them.
type Cluster struct {
	Nodes []Node
	// Nominees are the pods to which any scheduler has promised room on a node.
	Nominees []*v1.Pod
	// Profiles are those that Headroom's scheduler has published. A pod of any other scheduler gets the default one.
	Profiles []admission.Profile
	// Objects are the namespaces, and the objects of storage and of DRA, that the stock filters read.
	Objects []runtime.Object
	// ClaimTemplate finds a ResourceClaimTemplate, or returns nil. It is called once for each, and may be nil.
	ClaimTemplate func(namespace, name string) *resourcev1.ResourceClaimTemplate
	// Namespace finds a namespace for the mode that it chooses, or returns nil. It is called once for each, and may be nil.
	Namespace func(name string) *v1.Namespace
	// RuntimeClasses may be nil.
	RuntimeClasses admission.RuntimeClasses
	// Applied are objects that are about to be created. One that exists stays as it is.
	Applied []runtime.Object
	// Like names the node of which AddNode makes copies. Its pods must include those that admission.ComesWithNode finds.
	Like   string
	Unread Unread
}

// Node is a node with the pods that are bound to it and have not ended.
type Node struct {
	Object    *v1.Node
	Pods      []*v1.Pod
	Knowledge admission.Knowledge
}

// Unread names what could not be read. A filter that cannot see its objects would refuse every node, so it is left out.
// The volumes that are among the Objects all the same still keep their pods to the nodes that can reach them.
type Unread struct {
	Volumes, Devices, Pods bool
}
