package numa

import (
	"cmp"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"headroom.internal/headroom/internal/model/resources"
	"headroom.internal/headroom/internal/model/zoneset"
)

// Share is what a pod holds in one zone, or in several that a device or a block of memory spans.
type Share struct {
	// Zones has a bit for each zone ID.
	Zones uint64
	Held  resources.Amounts
}

// Shares returns what the facts show a pod to hold, in order of zone. A device that reports no zone is left out.
func (n *Node) Shares(uid types.UID) (shares []Share) {
	i, found := n.resident(uid)
	if !found || n.reduction == asOneZone {
		return nil
	}
	add := func(zones mask, name v1.ResourceName, amount int64) {
		if zones == 0 || amount == 0 {
			return
		}
		ids := zoneset.IDs(zones, n.ids)
		at, found := slices.BinarySearchFunc(shares, ids, func(s Share, ids uint64) int { return cmp.Compare(s.Zones, ids) })
		if !found {
			shares = slices.Insert(shares, at, Share{ids, resources.Amounts{}})
		}
		shares[at].Held[name] += amount
	}
	h := &n.residents[i].holding
	for z := range n.ids {
		add(1<<z, v1.ResourceCPU, 1000*int64(h.cpuCount[z]))
	}
	for _, b := range h.blocks {
		add(b.zones, n.memory[b.kind].name, b.bytes)
	}
	for _, d := range h.devices {
		owner := slices.IndexFunc(n.pools, func(p pool) bool { return int(d.group) < p.end })
		add(n.groups[d.group].zones, n.pools[owner].name, int64(d.count))
	}
	return shares
}
