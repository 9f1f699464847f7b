// Package ranking lets ZonePacking rank nodes by the decisions that NodeAdmission has already made in the same cycle.
package ranking

import (
	fwk "k8s.io/kube-scheduler/framework"

	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/model/packing"
)

// Plugin is the name of the plugin that ranks.
const Plugin = "ZonePacking"

// Key is where NodeAdmission leaves its Source, if the pod is one to rank.
const Key fwk.StateKey = "headroom/ranking"

// Source tells how the cycle's pod fits nodes.
type Source struct {
	Pod *admission.Pod
	// Candidate is for a node that has passed the filters.
	Candidate func(fwk.NodeInfo) packing.Candidate
	// Room is for any node, and much cheaper.
	Room func(fwk.NodeInfo) *packing.Room
}

// Clone implements fwk.StateData.
func (s Source) Clone() fwk.StateData { return s }

const shortlistKey fwk.StateKey = "headroom/shortlist"

type shortlist struct{}

func (s shortlist) Clone() fwk.StateData { return s }

// MarkShortlisted notes that the filters and scores of this cycle see only the nodes that could rank best.
func MarkShortlisted(cycle fwk.CycleState) { cycle.Write(shortlistKey, shortlist{}) }

// Shortlisted tells whether the cycle was so marked.
func Shortlisted(cycle fwk.CycleState) bool {
	_, err := cycle.Read(shortlistKey)
	return err == nil
}
