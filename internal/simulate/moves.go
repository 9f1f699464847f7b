package simulate

import (
	"cmp"
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"
)

// The limits of a search for moves. They are counts, so that the answer does not depend on the machine's speed.
const (
	// MostMoves is the most pods that a plan moves.
	MostMoves = 10
	// mostJudgements bounds how often a node is asked about a pod. Starting a cycle counts for judgementsPerCycle.
	mostJudgements, judgementsPerCycle = 1_000_000, 30
	// enoughPlans is how many equally short plans, each on its own node, are compared for their cost.
	enoughPlans = 16
	// mostReturning is the most pods that may come back to the node, since every order of them is tried.
	mostReturning = 3
)

// Movers says which pods may be moved.
type Movers interface {
	// Cost is false for a pod that must stay. It is asked of every pod, so it should read nothing.
	Cost(*v1.Pod) (Cost, bool)
	// Allow tells whether the pods may be evicted together. If not, no more may be.
	Allow(context.Context, []*v1.Pod) bool
	// Leaves tells whether a pod is about to go by itself.
	Leaves(*v1.Pod) bool
}

// Cost is the harm done by moving some pods. An earlier field outweighs all later ones.
type Cost struct {
	// Losses counts the work and the data that a new pod will not have.
	Losses   int
	Priority int64
	// size sums each pod's largest share of any resource of its node.
	size float64
}

func (c Cost) plus(o Cost) Cost {
	return Cost{c.Losses + o.Losses, c.Priority + o.Priority, c.size + o.size}
}

func (c Cost) compare(o Cost) int {
	return cmp.Or(cmp.Compare(c.Losses, o.Losses), cmp.Compare(c.Priority, o.Priority), cmp.Compare(c.size, o.size))
}

// Plan makes room for a pod on one node. It holds if the node is cordoned, the pods are evicted one at a time, and the
// cordon is lifted once those that go elsewhere have their nodes.
type Plan struct {
	// Landing is that of the pod for which room is made.
	Landing
	Moves []Move
	cost  Cost
}

// Move is one eviction, and where the pod's successor lands. If that is the same node, it waits for the cordon to be lifted.
type Move struct {
	Pod *v1.Pod
	// From has a bit for each NUMA zone that the pod holds something in, as far as that is known.
	From uint64
	To   Landing
}

// MakeRoom finds the fewest pods, and of those the cheapest, whose eviction from one of the nodes lets a held pod run
// and leaves each of them a place. It returns nil if it finds none, or if the pod only has to wait for others to leave.
// It changes nothing.
func (s *Simulator) MakeRoom(ctx context.Context, pod *v1.Pod, nodes []string, movers Movers) (plan *Plan) {
	s.Trial(func() {
		for _, n := range s.nodes {
			for _, resident := range n.pods() {
				if movers.Leaves(resident) {
					s.Remove(ctx, resident)
				}
			}
		}
		if c := s.begin(ctx, pod); s.Models(pod) && len(c.feasible(ctx, c.admits)) == 0 {
			search := &search{Simulator: s, held: pod, movers: movers, limit: s.judged + mostJudgements, goes: map[kinship]bool{}}
			plan = search.run(ctx, nodes)
		}
	})
	return plan
}

// search is the work of one MakeRoom.
type search struct {
	*Simulator
	held   *v1.Pod
	movers Movers
	limit  int
	// goes remembers whether a pod has a place on another node.
	goes map[kinship]bool
}

func (s *search) over() bool { return s.judged > s.limit || s.err != nil }

func (s *search) run(ctx context.Context, nodes []string) (best *Plan) {
	var sites []*site
	for _, name := range nodes {
		if n := s.byName[name]; n != nil {
			sites = append(sites, s.newSite(ctx, n))
		}
	}
	for count := 1; count <= MostMoves && best == nil; count++ {
		found := 0
		for _, site := range sites {
			if found == enoughPlans || s.over() {
				break
			}
			if plan := s.cheapestOn(ctx, site, count); plan != nil {
				if found++; best == nil || plan.cost.compare(best.cost) < 0 {
					best = plan
				}
			}
		}
	}
	return best
}

func (s *search) cheapestOn(ctx context.Context, site *site, count int) *Plan {
	if !site.mayDoWith(count) || !s.examine(ctx, site) {
		return nil
	}
	for _, set := range site.sets(count, func(set []*mover) bool { return s.movers.Allow(ctx, podsOf(set)) }) {
		if s.over() {
			break
		}
		if s.fitsWithout(ctx, site.node, set) {
			if plan := s.rehearse(ctx, site.node, set); plan != nil {
				return plan
			}
		}
	}
	return nil
}

func (s *search) fitsWithout(ctx context.Context, n *node, set []*mover) (fits bool) {
	s.Trial(func() {
		for _, m := range set {
			s.Remove(ctx, m.pod)
		}
		fits = s.begin(ctx, s.held).admits(ctx, n)
	})
	return fits
}

// rehearse plays a plan as it would be carried out, and returns nil unless every pod runs in the end.
func (s *search) rehearse(ctx context.Context, n *node, set []*mover) (plan *Plan) {
	name := n.Node().Name
	// The large pods go first, while there is the most room for them.
	set = slices.SortedStableFunc(slices.Values(set), func(a, b *mover) int { return cmp.Compare(b.cost.size, a.cost.size) })
	s.Trial(func() {
		played := &Plan{Moves: make([]Move, len(set)), cost: costOf(set)}
		racers := []racer{{s.held, &played.Landing}}
		uncordon := s.Cordon(name)
		for i, m := range set {
			s.Remove(ctx, m.pod)
			next := s.Successor(m.pod)
			to, safe := s.landSafely(ctx, next)
			if !safe || to.Node == name { // It tolerates the cordon.
				return
			}
			if played.Moves[i] = (Move{Pod: m.pod, From: m.zones(), To: to}); to.Node == "" {
				racers = append(racers, racer{next, &played.Moves[i].To})
			}
		}
		uncordon()
		if len(racers) <= 1+mostReturning && s.allRun(ctx, racers) {
			plan = played
		}
	})
	return plan
}

// landSafely is false if the pod may be sent to a node that turns it away. A pod that waits is safe.
func (s *search) landSafely(ctx context.Context, pod *v1.Pod) (Landing, bool) {
	if s.MayBeRejected(ctx, pod) {
		return Landing{}, false
	}
	landing := s.Land(ctx, pod)
	return landing, landing.Node == "" || landing.Sure
}

// racer is a pod that waits for the cordon to be lifted. Nothing fixes the order in which such pods are then placed.
type racer struct {
	pod     *v1.Pod
	landing *Landing
}

// allRun tells whether the pods run in every order. It notes their zones where those do not depend on the order.
func (s *search) allRun(ctx context.Context, racers []racer) bool {
	for i, first := range racers {
		ok := false
		s.Trial(func() {
			landing, safe := s.landSafely(ctx, first.pod)
			if first.landing.Node == "" {
				*first.landing = landing
			} else if first.landing.Zones != landing.Zones {
				first.landing.Zones = 0
			}
			ok = safe && landing.Runs() && s.allRun(ctx, slices.Concat(racers[:i], racers[i+1:]))
		})
		if !ok {
			return false
		}
	}
	return true
}
