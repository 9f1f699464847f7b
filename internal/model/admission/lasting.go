package admission

import (
	"math/bits"
	"slices"

	"headroom.internal/headroom/internal/model/refusal"
)

// markLasting marks the shortages that would remain on an empty node. A refusal can be unevictable only because a later
// one is, so it marks just the last unevictable one, and any need that exceeds every zone's size.
func markLasting(refusals []refusal.Refusal, zones Zones) {
	incurable := func(r refusal.Refusal) bool { return !r.Evictable }
	for i := range refusals {
		r := &refusals[i]
		if r.Evictable || r.Cause != refusal.ZoneShortage && r.Cause != refusal.ZoneMismatch {
			continue
		}
		if r.Cause == refusal.ZoneShortage && bits.OnesCount64(r.Zones) == 1 {
			var largest int64
			for _, zone := range zones.Zones() {
				for _, usage := range zone.Resources {
					if usage.Name == r.Resource {
						largest = max(largest, usage.Allocatable)
					}
				}
			}
			if largest < r.Needed {
				r.LargestZone = largest
			}
		}
		r.Lasting = r.LargestZone > 0 || !slices.ContainsFunc(refusals[i+1:], incurable)
	}
}
