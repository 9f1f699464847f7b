package facts

import (
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"

	"headroom.internal/headroom/internal/agent/kubelet"
	"headroom.internal/headroom/pkg/apis/nodefacts/v1alpha1"
)

// ledger is nil while the blocks say it all: each lies in one zone, and they add up to what the zones have pinned.
func (o *observation) ledger() *v1alpha1.MemoryLedger {
	var ledger v1alpha1.MemoryLedger
	needed := false
	var unexplained int64
	sums := map[int32]map[v1.ResourceName]int64{}
	for _, zone := range o.layout.Zones {
		sums[zone.ID] = map[v1.ResourceName]int64{}
	}
	for _, uid := range slices.Sorted(maps.Keys(o.state.Memory.Pods)) {
		blocks := o.state.Memory.Pods[uid]
		for _, b := range blocks {
			needed = needed || len(b.Zones) > 1
			unexplained -= b.Bytes
			if sum := sums[b.Zones[0]]; sum != nil && b.Bytes > 0 {
				sum[b.Resource] += b.Bytes
			}
		}
		if !slices.ContainsFunc(o.pods, func(pod kubelet.Pod) bool { return pod.UID == uid }) {
			ledger.Ended = append(ledger.Ended, blocks...)
		}
	}
	for _, zone := range o.layout.Zones {
		entry := o.state.Memory.Ledger[zone.ID]
		ledger.Zones = append(ledger.Zones, entry)
		needed = needed || !maps.Equal(entry.Pinned, sums[zone.ID])
		for _, bytes := range entry.Pinned {
			unexplained += bytes
		}
	}
	// An admission writes the books and the blocks one after the other, so between the two its pod would count twice.
	if !needed || (o.admitting || o.uidsOnly) && unexplained != 0 {
		return nil
	}
	return &ledger
}
