package diagnose

import (
	"context"

	v1 "k8s.io/api/core/v1"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/evict"
	"headroom.internal/headroom/internal/cli/source"
	"headroom.internal/headroom/internal/model/admission"
)

// mostSearches bounds the groups of pods for which room is sought, since each search reads the cluster again.
const mostSearches = 3

// adviseMoves adds the pods to move, if the cluster has the room for a held pod and other pods break it up. Only one
// finding gets such advice, because a second would not allow for the first.
func (q *inquiry) adviseMoves(ctx context.Context, f *answer.Finding, pod *v1.Pod, simulator *source.Simulation) {
	// A nominated pod has its room coming, and a member of a pod group does not run alone.
	if q.searches == mostSearches || len(f.Obstacles.Open) > 0 || admission.NominatedTo(pod) != "" || pod.Spec.SchedulingGroup != nil {
		return
	}
	closest := simulator.Closest(ctx, pod)
	if len(closest) == 0 || q.overQuota(ctx, pod) != "" {
		return
	}
	q.searches++
	if room, steps := evict.MakeRoom(ctx, q.Cluster, pod, closest); room != nil {
		f.Room, f.Next, q.searches = room, nil, mostSearches
		for _, step := range steps {
			f.Next = append(f.Next, answer.MovePods.Take(step))
		}
	}
}
