package numa

import (
	v1 "k8s.io/api/core/v1"

	"headroom.internal/headroom/pkg/apis/nodefacts/v1alpha1"
)

// Node is one reading of a node's facts. It is immutable.
type Node struct{}

// FromFacts does not read the facts yet: every verdict is Unknown.
func FromFacts(*v1alpha1.NodeFactsSpec) (*Node, error) { return &Node{}, nil }

// View is a node with a given set of pods on it.
type View struct{}

// With returns the node as it is, or will be, with exactly these API pods on it.
func (*Node) With([]*v1.Pod) *View { return &View{} }

// Admit judges one more pod.
func (*View) Admit(*Pod) Verdict { return Verdict{Outcome: Unknown, Doubt: DoubtOption} }

// Zones tells what each zone has left.
func (*View) Zones() []ZoneUsage { return nil }

// Doubt is not empty if the node as a whole cannot be modelled.
func (*View) Doubt() string { return DoubtOption }
