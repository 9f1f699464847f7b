package nrt

import (
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	nodeutil "k8s.io/component-helpers/node/util"

	"headroom.internal/headroom/internal/model/numa"
)

const (
	// abandonedAfter is how long an exporter may take to count a new pod. Both known ones scan every minute by default.
	abandonedAfter = 5 * time.Minute
	// memoryTolerance is the part of a node's memory by which the kernel's figures for the zones may miss its total.
	memoryTolerance = 200
)

// On is With, after checking the report against its Node. Exporters read what is allocatable only when they start,
// lose the zones after a gap in the IDs, and leave their object behind when they are removed. Such a report proves nothing.
func (r *Report) On(node *v1.Node, pods []*v1.Pod) *View {
	if r.doubt != "" {
		return r.With(pods)
	}
	if r.outdated(node, pods) {
		return doubted(numa.DoubtOutdated)
	}
	var kept []pool
	for i := range r.pools {
		switch p := &r.pools[i]; {
		case p.addsUpTo(node):
			kept = append(kept, *p)
		case !p.maySpanZones(node):
			return doubted(numa.DoubtContradiction)
		}
	}
	if len(kept) == len(r.pools) {
		return r.With(pods)
	}
	// The store of reports ends waits by how the whole report lags, so no pod may wait for a part of it.
	part := &Report{reading: r.reading, roster: r.roster, excused: MissesArrivals}
	part.pools = kept
	return part.With(pods)
}

func doubted(doubt string) *View { return (&Report{reading: reading{doubt: doubt}}).With(nil) }

// outdated tells whether the kubelet may have other settings by now, with no exporter left to say so. The age of a
// report does not tell, since an exporter need not write while nothing changes.
func (r *reading) outdated(node *v1.Node, pods []*v1.Pod) bool {
	if r.written.IsZero() {
		return false
	}
	if node.CreationTimestamp.After(r.written) {
		return true
	}
	_, ready := nodeutil.GetNodeCondition(&node.Status, v1.NodeReady)
	if ready == nil {
		return false
	}
	// A node becomes Ready anew after a reboot, and as a rule after a restart of its kubelet.
	if ready.LastTransitionTime.After(r.written) {
		return true
	}
	return slices.ContainsFunc(pods, func(pod *v1.Pod) bool {
		start := pod.Status.StartTime
		if start == nil || !start.After(r.written) || ready.LastHeartbeatTime.Sub(start.Time) < abandonedAfter {
			return false
		}
		return r.residents([]*v1.Pod{pod})[0].holdsAny()
	})
}

// allocatableOf rounds down, as the CPU manager does with what is left after a reservation of part of a CPU.
func (p *pool) allocatableOf(node *v1.Node) int64 {
	amount := node.Status.Allocatable[p.name]
	if p.manager == cpuManager {
		return amount.MilliValue() / 1000
	}
	return amount.Value()
}

// addsUpTo tells whether the zones together have what the Node has.
func (p *pool) addsUpTo(node *v1.Node) bool {
	whole, tolerance := p.allocatableOf(node), int64(0)
	if p.name == v1.ResourceMemory {
		tolerance = whole / memoryTolerance
	}
	gap := p.allocatable.Total() - whole
	return -tolerance <= gap && gap <= tolerance
}

// maySpanZones tells whether the zones may have too many devices only because each lists those that it shares with
// another. Their counts are then of no use: Node Feature Discovery charges such a device twice to one zone.
func (p *pool) maySpanZones(node *v1.Node) bool {
	whole := p.allocatableOf(node)
	return p.manager == deviceManager && p.allocatable.Total() > whole && slices.Max(p.allocatable[:]) <= whole
}
