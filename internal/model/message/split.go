package message

import (
	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/model/refusal"
)

// Split is what a pod is told that a best-effort kubelet will not align.
func Split(zones uint64, node string) string {
	return "The pod will be split over NUMA " + refusal.Place(zones, node) + ", whose kubelet cannot align it. To have such a pod wait instead, annotate it with " +
		names.PolicyAnnotation + ": restricted."
}
