package usage

import (
	"cmp"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/model/numa"
	"headroom.internal/headroom/internal/model/resources"
)

func (b Books) zones(node *admission.Node) (zones []answer.Zone, unknown string) {
	view := node.Zones()
	switch {
	case !b.census.NodesKnown || !b.census.PodsKnown:
		return nil, "they depend on what you may not read"
	case view == nil:
		return nil, "neither a live Headroom agent nor a topology exporter reports them"
	case view.Doubt() != "":
		return nil, fmt.Sprintf("what is reported of them cannot be modelled (%s)", view.Doubt())
	}
	facts, fromFacts := view.(*numa.View)
	byName := map[v1.ResourceName][]*answer.Resource{}
	for _, usage := range view.Zones() {
		zone := answer.Zone{ID: usage.ID}
		for _, r := range usage.Resources {
			counted := account(r.Name, r.Allocatable, r.Allocatable-r.Free)
			counted.Overlaps = fromFacts && facts.Overlaps(r.Name)
			zone.Resources = append(zone.Resources, withoutHostPages(counted, node, 1<<usage.ID, r.Free))
		}
		slices.SortFunc(zone.Resources, compareResources)
		for i, r := range zone.Resources {
			byName[v1.ResourceName(r.Name)] = append(byName[v1.ResourceName(r.Name)], &zone.Resources[i])
		}
		zones = append(zones, zone)
	}
	if len(byName) == 0 {
		return nil, "the kubelet pins nothing to them"
	}
	for name, parts := range byName {
		limitFree(name, parts, node.Usable(name))
	}
	return zones, ""
}

// limitFree makes the zones share what the node has free. Pods that are not pinned take from the node and from no
// zone. The zones with the most room are served first, so that the largest figure is what one pod could really get.
// Zones that have devices in common may each show all that the node has.
func limitFree(name v1.ResourceName, zones []*answer.Resource, onNode int64) {
	free := func(r *answer.Resource) int64 { return resources.Value(name, *r.Free) }
	slices.SortStableFunc(zones, func(a, b *answer.Resource) int { return cmp.Compare(free(b), free(a)) })
	for _, zone := range zones {
		if free(zone) > onNode {
			zone.Unpinned, zone.Free = zone.Free, answer.Quantity(name, onNode)
		}
		if !zone.Overlaps {
			onNode -= free(zone)
		}
	}
}
