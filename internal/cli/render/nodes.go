package render

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/words"
)

func resourceHeader() row {
	return cells("RESOURCE", "ALLOCATABLE", "REQUESTED", "FREE", "USE").in(bold)
}

// shown leaves out what a node has none of, such as the hugepage sizes that every kubelet lists.
func (p *Page) shown(r answer.Resource) bool {
	none := r.Allocatable != nil && r.Allocatable.IsZero() && (r.Requested == nil || r.Requested.IsZero())
	return p.wide || !none || strings.Contains(r.Name, "/")
}

func (p *Page) resourceRow(label string, r answer.Resource) row {
	if r.DRA {
		label += " (DRA)"
	}
	allocatable, requested, use := p.amount(r.Name, r.Allocatable), p.amount(r.Name, r.Requested), bar(r.Requested, r.Allocatable)
	if r.RequestedAtLeast != nil {
		requested = "at least " + p.amount(r.Name, r.RequestedAtLeast)
	}
	if r.Unlisted {
		allocatable, use = "not listed", span{}
	}
	return append(cells(label, allocatable, requested, p.amount(r.Name, r.Free)), use)
}

func (p *Page) resourceRows(resources []answer.Resource, zones []answer.Zone) (rows []row) {
	for _, r := range resources {
		if !p.shown(r) {
			continue
		}
		rows = append(rows, p.resourceRow(r.Name, r))
		for _, zone := range zones {
			for _, part := range zone.Resources {
				if part.Name == r.Name && !r.DRA {
					rows = append(rows, p.resourceRow(fmt.Sprintf("  zone %d", zone.ID), part))
				}
			}
		}
	}
	return rows
}

// Nodes prints each node's accounts.
func (p *Page) Nodes(a answer.Nodes) {
	if len(a.Nodes) == 0 {
		p.line(span{"Found no nodes.", plain})
		return
	}
	rows := []row{slices.Concat(row{{"NODE", bold}}, resourceHeader(), row{{"STATUS", bold}})}
	add := func(title span, resources []row, status []span) {
		if len(rows) > 1 {
			rows = append(rows, nil)
		}
		for i := range max(len(resources), len(status)) {
			r := make(row, len(rows[0]))
			if i == 0 {
				r[0] = title
			}
			if i < len(resources) {
				copy(r[1:], resources[i])
			}
			if i < len(status) {
				r[len(r)-1] = status[i]
			}
			rows = append(rows, r)
		}
	}
	for _, node := range a.Nodes {
		add(span{node.Name, plain}, p.resourceRows(node.Resources, node.Zones), nodeStatus(node))
	}
	if len(a.SharedDevices) > 0 {
		add(span{"(shared)", plain}, p.resourceRows(a.SharedDevices, nil), nil)
	}
	if len(a.Nodes) > 1 {
		add(span{"(total)", bold}, p.resourceRows(a.Totals, nil), nil)
	}
	p.table("", rows)
	for _, node := range a.Nodes {
		for _, note := range node.Notes {
			p.gap()
			p.prose(span{}, note)
		}
	}
	p.zoneNotes(a.Nodes)
	for _, node := range a.Nodes {
		p.holders(node)
	}
}

func nodeStatus(node answer.Node) []span {
	status := []span{{string(node.State), red}}
	if node.State == answer.NodeReady || node.State == answer.NodeUnread {
		status[0].style = plain
	}
	if node.Cordoned {
		status = append(status, span{"cordoned", yellow})
	}
	for _, taint := range node.Taints {
		status = append(status, span{"taint " + taint, yellow})
	}
	if node.HiddenStaticPods > 0 {
		status = append(status, span{words.Count(node.HiddenStaticPods, "hidden static pod"), yellow})
	}
	return status
}

func (p *Page) zoneNotes(nodes []answer.Node) {
	if slices.ContainsFunc(nodes, func(node answer.Node) bool { return len(node.Zones) > 0 }) {
		p.gap()
		p.prose(span{}, "Zones count only what the kubelet pins: exclusive CPUs, pinned memory and devices.")
	}
	if inSomeZone(nodes, func(r answer.Resource) bool { return r.Overlaps }) {
		p.prose(span{}, "A device that lies in several zones counts in each.")
	}
	if inSomeZone(nodes, func(r answer.Resource) bool { return r.Unpinned != nil }) {
		p.prose(span{}, "Other pods take from no one zone, so their requests come off what is free in the fullest zones.")
	}
	p.byReason(nodes, "The zones of %s are unknown: %s.", func(node answer.Node) string { return node.ZonesUnknown })
	p.byReason(nodes, "The zones of the pods on %s are unknown: %s.", func(node answer.Node) string { return node.PodZonesUnknown })
}

func inSomeZone(nodes []answer.Node, matches func(answer.Resource) bool) bool {
	return slices.ContainsFunc(nodes, func(node answer.Node) bool {
		return slices.ContainsFunc(node.Zones, func(zone answer.Zone) bool { return slices.ContainsFunc(zone.Resources, matches) })
	})
}

// byReason prints one sentence for the nodes that share a reason.
func (p *Page) byReason(nodes []answer.Node, format string, reasonOf func(answer.Node) string) {
	names := map[string][]string{}
	for _, node := range nodes {
		if reason := reasonOf(node); reason != "" {
			names[reason] = append(names[reason], node.Name)
		}
	}
	for _, reason := range slices.Sorted(maps.Keys(names)) {
		p.gap()
		p.prose(span{}, fmt.Sprintf(format, p.names(names[reason]), reason))
	}
}
