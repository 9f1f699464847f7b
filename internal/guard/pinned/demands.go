package pinned

import (
	v1 "k8s.io/api/core/v1"

	"headroom.internal/headroom/internal/model/resources"
)

// demands are what the pods of one node take. A burst of pinned pods asks about the same node, and measuring its pods
// anew for each makes enough garbage to delay answers. A pod that changes is a new object, so an entry is never stale.
type demands map[*v1.Pod]resources.Amounts

// renewed holds just these pods, and measures only those that d lacks.
func (d demands) renewed(pods []*v1.Pod) demands {
	next := make(demands, len(pods))
	for _, pod := range pods {
		next[pod] = d.of(pod)
	}
	return next
}

func (d demands) of(pod *v1.Pod) resources.Amounts {
	if amounts, known := d[pod]; known {
		return amounts
	}
	return resources.Of(pod)
}
