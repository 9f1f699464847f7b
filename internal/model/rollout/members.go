package rollout

import (
	v1 "k8s.io/api/core/v1"

	"headroom.internal/headroom/internal/model/workload"
)

// Members are a workload's pods as an update finds them.
type Members struct {
	// Current have the new template already, and Old are to be replaced.
	Current, Old []*v1.Pod
	// Samples has one of the Old for each template and size among them.
	Samples []*v1.Pod
	// Rollback tells that the template changes to one that is running.
	Rollback bool
}

// MembersOf leaves out the pods that have ended or are being deleted.
func MembersOf(before, after *workload.Workload, state State) Members {
	c := newCourse(before, after, state, false)
	members, sampled := Members{Rollback: c.rollback}, map[*cohort]bool{}
	for _, m := range c.members {
		side := &members.Current
		if !m.updated {
			if side = &members.Old; !sampled[m.cohort] {
				sampled[m.cohort], members.Samples = true, append(members.Samples, m.sample.Pod)
			}
		}
		for _, pod := range m.pods {
			*side = append(*side, pod.Pod)
		}
	}
	return members
}
