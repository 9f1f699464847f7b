// Package pinning sums up, for "fit" and "why", what the NUMA model says of the pinning of alike pods.
package pinning

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/model/numa"
	"headroom.internal/headroom/internal/model/zoneset"
	"headroom.internal/headroom/internal/simulate"
)

// Tally collects the pinning of pods that have one spec. The zero value is empty.
type Tally struct {
	// placements are by the text of their containers.
	placements map[string]*placement
	obstacles  []*obstacle
	// pinned, unpinned and unknown tell which outcomes have been seen.
	pinned, unpinned, unknown bool
	// reported tells that some node is reported, and couldPin that one of those is not known to lack the static CPU policy.
	reported, couldPin bool
}

type placement struct {
	count      int
	nodes      sets.Set[string]
	containers []answer.ContainerPinning
}

type obstacle struct {
	answer.PinningObstacle
	// nodes have one of the pods, and elsewhere could get one.
	nodes, elsewhere sets.Set[string]
}

// Add counts a pod on its node.
func (t *Tally) Add(p simulate.NodePinning) {
	t.weigh(p, false)
	key := fmt.Sprint(p.Grants, p.Doubt != "")
	if t.placements == nil {
		t.placements = map[string]*placement{}
	}
	if t.placements[key] == nil {
		t.placements[key] = &placement{nodes: sets.New[string](), containers: containersOf(p.Pinning)}
	}
	t.placements[key].count++
	if p.Node != "" {
		t.placements[key].nodes.Insert(p.Node)
	}
}

// AddUnplaced counts pods of which only the spec can be judged, for one of this package's doubts.
func (t *Tally) AddUnplaced(pod *v1.Pod, doubt string) {
	t.Add(simulate.NodePinning{Pinning: numa.PinningAsked(pod, doubt)})
}

// AddElsewhere takes in a node that the scheduler could choose.
func (t *Tally) AddElsewhere(p simulate.NodePinning) { t.weigh(p, true) }

// Empty tells that no pod has been counted.
func (t *Tally) Empty() bool { return len(t.placements) == 0 }

func (t *Tally) weigh(p simulate.NodePinning, elsewhere bool) {
	t.reported = t.reported || p.Reported
	t.couldPin = t.couldPin || p.Reported && !p.Has(numa.CPUPolicy)
	switch {
	case p.Pinned():
		t.pinned = true
	case len(p.Obstacles) > 0:
		t.unpinned = true
	default:
		t.unknown = true
		if p.Doubt != "" {
			t.note(answer.PinningObstacle{Cause: string(answer.PinningUnknown), Text: doubtText(p.Doubt)}, p.Node, elsewhere)
		}
	}
	for _, device := range p.Unaligned {
		t.note(answer.PinningObstacle{Cause: "UnalignedDevice", Device: device.Name, Text: unalignedText(device)}, p.Node, elsewhere)
	}
	for _, o := range p.Obstacles {
		node := p.Node
		if inSpec(o.Hindrance) {
			node = ""
		}
		t.note(answer.PinningObstacle{Cause: string(o.Hindrance), Container: o.Container, Text: obstacleText(o)}, node, elsewhere)
	}
}

func (t *Tally) note(entry answer.PinningObstacle, node string, elsewhere bool) {
	i := slices.IndexFunc(t.obstacles, func(o *obstacle) bool { return o.Text == entry.Text })
	if i < 0 {
		i, t.obstacles = len(t.obstacles), append(t.obstacles, &obstacle{entry, sets.New[string](), sets.New[string]()})
	}
	switch {
	case node == "":
	case elsewhere:
		t.obstacles[i].elsewhere.Insert(node)
	default:
		t.obstacles[i].nodes.Insert(node)
	}
}

// Answer takes a pod like those counted.
func (t *Tally) Answer(pod *v1.Pod) *answer.Pinning {
	class, intent := numa.PinningAsked(pod, "").QoS, numa.IntentOf(pod)
	a := &answer.Pinning{Verdict: t.verdict(), QoS: string(class),
		Sought: intent == numa.Plain || intent == numa.Possible && (t.couldPin || t.reported && class == v1.PodQOSGuaranteed)}
	for _, key := range slices.Sorted(maps.Keys(t.placements)) {
		p := t.placements[key]
		a.Placements = append(a.Placements, answer.PinnedPlacement{Count: p.count, Nodes: sets.List(p.nodes), Containers: p.containers})
	}
	slices.SortStableFunc(a.Placements, func(p, q answer.PinnedPlacement) int { return cmp.Compare(q.Count, p.Count) })
	for _, o := range t.obstacles {
		entry := o.PinningObstacle
		entry.Nodes = sets.List(o.nodes.Union(o.elsewhere))
		entry.Elsewhere = len(o.nodes) == 0 && len(o.elsewhere) > 0
		a.Obstacles = append(a.Obstacles, entry)
	}
	return a
}

func (t *Tally) verdict() answer.PinningVerdict {
	switch {
	case t.unpinned && t.pinned:
		return answer.PartlyPinned
	case t.unpinned:
		return answer.NotPinned
	case t.unknown || !t.pinned:
		return answer.PinningUnknown
	}
	return answer.Pinned
}

func containersOf(p numa.Pinning) (containers []answer.ContainerPinning) {
	for _, g := range p.Grants {
		c := answer.ContainerPinning{Name: g.Name, Role: roleNames[g.Role], QoS: string(g.QoS), Zones: zoneset.List(g.CPUZones), Inexact: g.Inexact}
		// A container that no kubelet would give CPUs is known to share them, whatever its node.
		if p.Doubt == "" || g.CPUs == 0 {
			c.ExclusiveCPUs, c.PodPool = &g.CPUs, g.Pooled
		}
		for _, lot := range g.Lots {
			c.Resources = append(c.Resources, answer.PinnedResource{Name: string(lot.Resource), Zones: zoneset.List(lot.Zones)})
		}
		containers = append(containers, c)
	}
	return containers
}

var roleNames = map[numa.Role]string{numa.Init: "init", numa.Sidecar: "sidecar"}
