package hold

import (
	"context"
	"strconv"

	"k8s.io/apimachinery/pkg/util/wait"

	"headroom.internal/headroom/internal/scheduler/metrics"
)

// Cause is one reason for which pods of one namespace are held.
type Cause struct{ Namespace, Reason string }

// Census counts the held pods. A pod that is held for several reasons counts under each.
func (r *Room) Census() map[Cause]int {
	r.mu.Lock()
	defer r.mu.Unlock()
	census := map[Cause]int{}
	for _, ticket := range r.tickets {
		for reason := range ticket.reasons.Range {
			census[Cause{ticket.pod.Namespace, reason.(string)}]++
		}
	}
	return census
}

// publishCensus keeps the metric of held pods up to date until ctx ends.
func (h *Holder) publishCensus(ctx context.Context, hiddenFromAutoscaler bool) {
	var last map[Cause]int
	wait.UntilWithContext(ctx, func(context.Context) {
		census := h.Census()
		// The causes of the last round are set too, so that those which have ended fall to zero.
		for _, causes := range []map[Cause]int{last, census} {
			for cause := range causes {
				metrics.HeldPods.Set(float64(census[cause]), cause.Namespace,
					h.Handle.ProfileName(), h.plugin, cause.Reason, strconv.FormatBool(hiddenFromAutoscaler))
			}
		}
		last = census
	}, censusInterval)
}
