package numa

import "headroom.internal/headroom/internal/model/zoneset"

// Alignment is how well a pod's resources lie together.
type Alignment uint8

const (
	// Aligned means that each container has the fewest zones that could ever hold it.
	Aligned Alignment = iota
	// Split means that the best-effort policy found no such zones.
	Split
	// Unmanaged means that the policy is none, so the pod may take from any zone.
	Unmanaged
)

// Landing is where an admitted pod goes. The zero value means that this is not known.
type Landing struct {
	// Zones are those that the pod takes from, as a bit for each zone ID.
	Zones     uint64
	Alignment Alignment
	// Distance is the sum of the distances between those zones, and Neighbours counts the pods that hold something in
	// them. Both are zero if they are not known.
	Distance   int64
	Neighbours int
	// Before and After are what every zone of the node has left.
	Before, After []ZoneUsage
}

// Outlook is what a node's zones offer the next pod, whichever pod that is. It is zero if no Landing could be told.
type Outlook struct {
	Zones []ZoneUsage
	// Neighbours counts the pods that hold something in each of those zones.
	Neighbours zoneset.Amounts[int16]
	// Unmanaged tells that a pod may take from any zone, and Distance is then that of its Landing.
	Unmanaged bool
	Distance  int64
}

// Placement stands for a Landing. Most callers never ask, so that is worked out only on request.
type Placement struct {
	node Placer
	pod  *Pod
}

// A Placer is a node that can tell where a pod would go.
type Placer interface {
	Place(*Pod) Landing
	// MaySplit is a quick test that is false if no pod can be Split.
	MaySplit() bool
}

// NewPlacement is the placement of a pod that the node admits.
func NewPlacement(node Placer, pod *Pod) Placement { return Placement{node, pod} }

// Landing is zero for the zero Placement.
func (p Placement) Landing() Landing {
	if p.node == nil {
		return Landing{}
	}
	return p.node.Place(p.pod)
}

// SplitOver returns the zones of a pod that is Split, as a bit for each zone ID, and 0 for any other pod.
func (p Placement) SplitOver() uint64 {
	if p.node == nil || !p.node.MaySplit() {
		return 0
	}
	if landing := p.Landing(); landing.Alignment == Split {
		return landing.Zones
	}
	return 0
}

// MaySplit implements Placer.
func (v *View) MaySplit() bool { return v.node.policy == bestEffort }

// Place tells where the pod goes if it follows the pods in flight. Where the kubelet has a choice of order or of
// devices, it gives one of the possible results. It returns nothing if the pod fails there, or the steps run out.
func (v *View) Place(p *Pod) Landing {
	n := v.node
	if p = n.asSeen(p); p == nil || p.TooComplex() || !v.tellsLandings() {
		return Landing{}
	}
	a := newAttempt(&n.machine)
	defer a.done()
	before, holders := a.afterFlights(v)
	after := before
	if !a.settle(&after, p) {
		return Landing{}
	}
	zones, alignment := n.changedZones(&before, &after), Aligned
	switch {
	case zones == 0:
		return Landing{}
	case n.policy == policyNone:
		zones, alignment = n.all, Unmanaged
	case a.unpreferred && zones.Width() > 1:
		alignment = Split
	}
	return Landing{
		Zones: zoneset.IDs(zones, n.ids), Alignment: alignment, Distance: n.sumOfDistances(zones),
		Neighbours: int(holders.In(zones)), Before: n.usage(&before), After: n.usage(&after),
	}
}

func (v *View) tellsLandings() bool {
	return v.node.doubt == "" && v.node.reduction != asOneZone && !v.complexInFlight
}

// Outlook counts the pods in flight, as Place does.
func (v *View) Outlook() Outlook {
	if !v.tellsLandings() {
		return Outlook{}
	}
	n := v.node
	a := newAttempt(&n.machine)
	defer a.done()
	left, holders := a.afterFlights(v)
	return Outlook{Zones: n.usage(&left), Neighbours: holders.Amounts, Unmanaged: n.policy == policyNone, Distance: n.sumOfDistances(n.all)}
}

// podCounts counts, for each zone, the pods that hold something in it.
type podCounts struct{ zoneset.Amounts[int16] }

func (c *podCounts) add(zones mask) {
	for z := range zones.Zones() {
		c.Amounts[z]++
	}
}

func (m *machine) zonesOf(h *holding) (zones mask) {
	for z, n := range h.cpuCount {
		if n > 0 {
			zones |= 1 << z
		}
	}
	for _, b := range h.blocks {
		zones |= b.zones
	}
	for _, d := range h.devices {
		zones |= m.groups[d.group].zones
	}
	return zones
}
