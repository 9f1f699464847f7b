package source

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/state/nodereports"
)

// knowledge gives what agents and exporters have published about a node. It reads that once.
func (c *Cluster) knowledge(ctx context.Context, node string) admission.Knowledge {
	if facts := c.planned.facts[node]; facts != nil {
		return admission.Knowledge{Facts: facts}
	}
	if c.reports == nil && c.err == nil {
		c.loadReports(ctx)
	}
	if c.reports == nil {
		return admission.Knowledge{}
	}
	return c.reports.Get(node)
}

func (c *Cluster) loadReports(ctx context.Context) {
	var err error
	if c.reports, err = nodereports.Load(ctx, c.config); err != nil {
		c.Fail(err)
		return
	}
	for _, denial := range c.reports.Denied() {
		status, ok := errors.AsType[*apierrors.StatusError](denial)
		if !ok || status.ErrStatus.Details == nil {
			continue
		}
		denied := schema.GroupVersionResource{Group: status.ErrStatus.Details.Group, Resource: status.ErrStatus.Details.Kind}
		// The server forbids even what it does not serve, and the agents' Leases matter only where their facts are served.
		needed := denied
		if denied.Resource == "leases" {
			needed = schema.GroupVersionResource{Group: names.Group, Resource: "nodefacts"}
		}
		if _, err := c.Mapper.KindFor(needed); err == nil {
			c.Done(Read{Resource: denied.Resource, Effect: "NUMA zones and hidden static pods are not taken into account"}, denial)
		}
	}
}
