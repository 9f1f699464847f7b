package numa

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"
)

// podLevelWay is how a kubelet pins a pod that has pod-level resources.
type podLevelWay uint8

const (
	ignored     podLevelWay = iota // without PodLevelResourceManagers, it pins nothing
	byContainer                    // it pins the containers that are Guaranteed by themselves
	asPool                         // it pins the pod's own request, and divides that among the containers
)

func (m *machine) podLevelWay() podLevelWay {
	switch {
	case !m.podLevelManagers:
		return ignored
	case m.podScope:
		return asPool
	}
	return byContainer
}

// divide restates allocatePodForAdd of cpumanager/policy_static.go. Containers with no CPUs of their own get what the
// others leave of the pod's. If the pod gets none, no container does.
func (p *Pinning) divide(pool *budget, request *resource.Quantity) {
	if pool.CPUs == 0 {
		for i := range p.Grants {
			p.Grants[i].CPUs = 0
		}
		if !whole(*request) {
			p.Obstacles = append(p.Obstacles, Obstacle{Hindrance: FractionalCPU, Request: request.String()})
		}
		return
	}
	left := pool.CPUs
	for i := range p.Grants {
		switch g := &p.Grants[i]; {
		case g.CPUs == 0 && g.Role == Init:
			g.joinPool(pool, left)
		case g.Role != Init:
			left -= g.CPUs
		}
	}
	for i := range p.Grants {
		if g := &p.Grants[i]; g.CPUs == 0 {
			g.joinPool(pool, left)
		}
	}
}

// joinPool also gives the container the pod's hugepages.
func (g *Grant) joinPool(pool *budget, cpus int) {
	g.CPUs, g.Pooled = max(0, cpus), cpus > 0
	for _, amount := range pool.Memory {
		if lot := (Lot{Resource: amount.Resource}); !slices.Contains(g.Lots, lot) {
			g.Lots = append(g.Lots, lot)
		}
	}
}
