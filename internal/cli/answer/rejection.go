package answer

import (
	"math"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.internal/headroom/internal/model/lessons"
)

// stormSize is the fewest rejections that show a loop.
const stormSize = 5

// Add counts a rejection on a node, which makes total of them. It reports whether that is the latest so far.
func (all *Rejection) Add(node string, r lessons.Rejection, total int) (latest bool) {
	at := metav1.NewTime(r.At)
	if all.Nodes == nil {
		*all = Rejection{Reason: r.Reason, Nodes: map[string]int{}, First: at}
	}
	all.Nodes[node]++
	if at.Before(&all.First) {
		all.First = at
	}
	if latest = !at.Before(&all.Last); latest {
		all.Last, all.Message = at, r.Message
	}
	if total >= stormSize && !r.RanBefore {
		// Timestamps are in whole seconds. A storm's rate is never rounded to nothing.
		all.PerMinute = max(0.1, math.Round(10*float64(total)/max(all.Last.Sub(all.First.Time), time.Second).Minutes())/10)
	}
	return latest
}
