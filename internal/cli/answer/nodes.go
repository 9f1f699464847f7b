package answer

import (
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"headroom.internal/headroom/internal/model/refusal"
)

// Nodes is the answer of "nodes".
type Nodes struct {
	Header `json:",inline"`
	Nodes  List[Node] `json:"nodes"`
	// Totals sums the nodes shown.
	Totals List[Resource] `json:"totals"`
	// SharedDevices are DRA devices that belong to no single node.
	SharedDevices []Resource `json:"sharedDevices,omitempty"`
}

// NodeState tells whether a node's kubelet is at work.
type NodeState string

// The states of a node.
const (
	NodeReady    NodeState = "Ready"
	NodeNotReady NodeState = "NotReady"
	// NodeLost has stopped reporting.
	NodeLost NodeState = "Lost"
	// NodeUnread is known only from the pods on it.
	NodeUnread NodeState = "Unknown"
)

// Node is what one node has and what is taken.
type Node struct {
	Name     string    `json:"name"`
	State    NodeState `json:"state"`
	Cordoned bool      `json:"cordoned,omitempty"`
	// Taints are written key=value:Effect.
	Taints    []string       `json:"taints,omitempty"`
	Resources List[Resource] `json:"resources"`
	// HiddenStaticPods counts the static pods that take room but have no mirror in the API.
	HiddenStaticPods int `json:"hiddenStaticPods,omitempty"`
	// Notes explain figures that would mislead, such as those of a node with a resize that is put off.
	Notes []string `json:"notes,omitempty"`

	// Zones are given with --zones, unless ZonesUnknown says why they cannot be.
	Zones        []Zone `json:"zones,omitempty"`
	ZonesUnknown string `json:"zonesUnknown,omitempty"`
	// Pods are given with --pods.
	Pods []Holder `json:"pods,omitempty"`
	// PodZonesUnknown says why the pods of a node that has zones are given without theirs.
	PodZonesUnknown string `json:"podZonesUnknown,omitempty"`
}

// Resource is the account of one resource.
type Resource struct {
	// Name is a resource name or, for DRA devices, their driver.
	Name string `json:"name"`
	DRA  bool   `json:"dra,omitempty"`
	// Unlisted marks a resource that pods request and the node does not list.
	Unlisted    bool               `json:"unlisted,omitempty"`
	Allocatable *resource.Quantity `json:"allocatable"`
	Requested   *resource.Quantity `json:"requested"`
	// Free is never negative.
	Free *resource.Quantity `json:"free"`
	// TakenByHost is hugepages that are in use outside all pods, and so are not free.
	TakenByHost *resource.Quantity `json:"takenByHost,omitempty"`
	// Unpinned is what the kubelet has not pinned of a zone. It is given where Free is less, because the zones together
	// never show more than their node has free.
	Unpinned *resource.Quantity `json:"unpinned,omitempty"`
	// Overlaps marks devices of which some lie in several zones. Those count in each, so the zones do not add up.
	Overlaps bool `json:"overlaps,omitempty"`
	// RequestedAtLeast stands in for Requested when only one namespace could be read.
	RequestedAtLeast *resource.Quantity `json:"requestedAtLeast,omitempty"`
}

// Zone is one NUMA zone. It counts only what the kubelet pins: exclusive CPUs, pinned memory and devices.
type Zone struct {
	ID        int            `json:"id"`
	Resources List[Resource] `json:"resources"`
}

// Holder is a pod that takes room on a node.
type Holder struct {
	Namespace string                       `json:"namespace"`
	Name      string                       `json:"name"`
	Requests  map[string]resource.Quantity `json:"requests"`
	// Devices counts its DRA devices by driver.
	Devices     map[string]int `json:"devices,omitempty"`
	Terminating bool           `json:"terminating,omitempty"`
	// Hidden marks a static pod with no mirror in the API.
	Hidden bool `json:"hidden,omitempty"`
	// Zones is the part of its requests that the kubelet has pinned. Only Headroom's agent reports that.
	Zones []Share `json:"zones,omitempty"`
}

// Share is what a pod holds in one NUMA zone, or in several that a device or a block of memory spans.
type Share struct {
	IDs   []int                        `json:"ids"`
	Holds map[string]resource.Quantity `json:"holds"`
}

// Quantity is millicores, bytes or a count, in the units that a manifest would use.
func Quantity(name v1.ResourceName, amount int64) *resource.Quantity {
	return new(resource.MustParse(refusal.Amount(name, amount)))
}
