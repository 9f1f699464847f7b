// Package ranking lets ZonePacking rank nodes by the decisions that NodeAdmission has already made in the same cycle.
package ranking

import (
	fwk "k8s.io/kube-scheduler/framework"

	"headroom.internal/headroom/internal/model/packing"
)

// Plugin is the name of the plugin that ranks.
const Plugin = "ZonePacking"

// Key is where NodeAdmission leaves its Source, if the pod is one to rank.
const Key fwk.StateKey = "headroom/ranking"

// Source tells how the cycle's pod fits a node that has passed the filters.
type Source func(fwk.NodeInfo) packing.Candidate

// Clone implements fwk.StateData.
func (s Source) Clone() fwk.StateData { return s }
