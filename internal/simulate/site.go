package simulate

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"headroom.internal/headroom/internal/model/numa"
	"headroom.internal/headroom/internal/model/refusal"
	"headroom.internal/headroom/internal/model/resources"
)

// site is a node on which room might be made.
type site struct {
	node *node
	// movers are the pods that may be moved, the cheapest first.
	movers []*mover
	// goals are ways to make room. They only choose the sets of pods to try: the decision says whether a set will do.
	goals            []goal
	examined, viable bool
}

// mover is a pod that may be moved.
type mover struct {
	pod      *v1.Pod
	cost     Cost
	requests resources.Amounts
	shares   []numa.Share
	// kin is equal for pods of which it does not matter which one moves.
	kin kinship
	// returns tells that no other node would take the pod.
	returns bool
}

// kinship is equal for the pods of one controller that ask for the same. A pod with volumes of its own has no kin.
type kinship struct {
	owner    types.UID
	requests string
	zones    uint64
}

func (m *mover) zones() uint64 { return zonesIn(m.shares) }

// ZonesOf has a bit for each NUMA zone in which a pod is known to hold something.
func (s *Simulator) ZonesOf(pod *v1.Pod) uint64 {
	if n := s.byName[pod.Spec.NodeName]; n != nil {
		return zonesIn(n.knowledge.Shares(pod))
	}
	return 0
}

func zonesIn(shares []numa.Share) (zones uint64) {
	for _, share := range shares {
		zones |= share.Zones
	}
	return zones
}

func podsOf(set []*mover) []*v1.Pod {
	pods := make([]*v1.Pod, len(set))
	for i, m := range set {
		pods[i] = m.pod
	}
	return pods
}

func costOf(set []*mover) (sum Cost) {
	for _, m := range set {
		sum = sum.plus(m.cost)
	}
	return sum
}

func (s *search) newSite(ctx context.Context, n *node) *site {
	site := &site{node: n}
	refusals := s.begin(ctx, s.held).lack(ctx, n)
	if len(refusals) == 0 {
		return site
	}
	for _, pod := range n.pods() {
		if cost, movable := s.movers.Cost(pod); movable && s.Models(pod) {
			site.movers = append(site.movers, newMover(n, pod, cost))
		}
	}
	slices.SortFunc(site.movers, func(a, b *mover) int {
		return cmp.Or(a.cost.compare(b.cost), cmp.Compare(a.kin.owner, b.kin.owner), cmp.Compare(a.kin.zones, b.kin.zones),
			b.pod.CreationTimestamp.Compare(a.pod.CreationTimestamp.Time), cmp.Compare(a.pod.Name, b.pod.Name))
	})
	site.goals = goalsOf(n, numa.NewPod(s.held), refusals)
	return site
}

func newMover(n *node, pod *v1.Pod, cost Cost) *mover {
	m := &mover{pod: pod, cost: cost, requests: resources.Of(pod), shares: n.knowledge.Shares(pod)}
	for name, amount := range m.requests {
		if allocatable, _ := n.kubelet().Allocatable(name); allocatable > 0 {
			m.cost.size = max(m.cost.size, float64(amount)/float64(allocatable))
		}
	}
	m.kin = kinship{pod.UID, fmt.Sprint(m.requests), m.zones()}
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil && !usesDisks(pod) {
		m.kin.owner = owner.UID
	}
	return m
}

// examine tells whether moving every pod that may be moved would be enough, and finds the pods that no other node takes.
func (s *search) examine(ctx context.Context, site *site) bool {
	if site.examined {
		return site.viable
	}
	site.examined, site.viable = true, s.fitsWithout(ctx, site.node, site.movers)
	for _, m := range site.movers {
		if !site.viable || s.over() {
			return false
		}
		m.returns = !s.goesElsewhere(ctx, site.node, m)
	}
	return site.viable
}

func (s *search) goesElsewhere(ctx context.Context, from *node, m *mover) bool {
	// Only a "yes" is taken over from kin on another node. At worst that costs a rehearsal.
	kin := kinship{owner: m.kin.owner, requests: m.kin.requests}
	if s.goes[kin] {
		return true
	}
	s.Trial(func() {
		s.Remove(ctx, m.pod)
		c := s.begin(ctx, s.Successor(m.pod))
		s.goes[kin] = slices.ContainsFunc(c.candidates, func(n *node) bool { return n != from && c.admits(ctx, n) })
	})
	return s.goes[kin]
}

// goalsOf gives one goal for each zone that could hold the whole pod, and a last one for the node.
func goalsOf(n *node, held *numa.Pod, refusals []refusal.Refusal) (goals []goal) {
	var onNode, anywhere []need
	byZones := false
	for _, r := range refusals {
		switch {
		case r.Cause == refusal.Shortage:
			onNode = append(onNode, need{resource: r.Resource, amount: r.Needed - r.Free, leavesNode: true})
		case r.Cause == refusal.ZoneShortage && r.Container == "":
			anywhere = append(anywhere, need{resource: r.Resource, amount: r.Needed - r.Free})
		}
		byZones = byZones || r.Cause != refusal.Shortage
	}
	if held != nil && n.kubelet().Source() == refusal.Facts {
		wanted := resources.Amounts{v1.ResourceCPU: 1000 * int64(held.Total.CPUs)}
		for _, amount := range slices.Concat(held.Total.Memory, held.Total.Devices) {
			wanted[amount.Resource] = amount.Value
		}
		for _, zone := range n.kubelet().Zones().Zones() {
			needs := slices.Clone(onNode)
			for _, r := range zone.Resources {
				if wanted[r.Name] > r.Free {
					needs = append(needs, need{resource: r.Name, amount: wanted[r.Name] - r.Free, zone: 1 << zone.ID})
				}
			}
			goals = append(goals, goal{needs: needs})
		}
	}
	return append(goals, goal{needs: slices.Concat(onNode, anywhere), anyAligned: byZones})
}
