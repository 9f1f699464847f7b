package source

import (
	"context"
	"slices"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/state/nodereports/ledger"
)

// Standing is what has been published about a node, and whether it counts.
type Standing struct {
	admission.Knowledge
	ledger.Status
	// FactsKnown and TopologyKnown are false where the user may not read enough to tell.
	FactsKnown, TopologyKnown bool
}

// Standing judges a node's reports as the scheduler does. It reads those of all nodes once.
func (c *Cluster) Standing(ctx context.Context, node string) Standing {
	knowledge := c.knowledge(ctx, node)
	if c.reports == nil {
		return Standing{}
	}
	read := func(resource string) bool {
		return !slices.ContainsFunc(c.gaps, func(gap answer.Gap) bool { return gap.Resource == resource && gap.Namespace == "" })
	}
	return Standing{knowledge, c.reports.Status(node), read("nodefacts") && read("leases"), read("noderesourcetopologies")}
}
