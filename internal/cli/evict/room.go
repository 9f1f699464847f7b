package evict

import (
	"context"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/source"
	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/model/zoneset"
	"headroom.internal/headroom/internal/simulate"
)

// mostNodes is on how many nodes room is sought. Their pods are read and kept whole.
const mostNodes = 100

// MakeRoom finds pods to move so that a held pod runs, given the nodes that come closest to taking it. It returns nil
// if it finds none. The steps carry the moves out.
func MakeRoom(ctx context.Context, c *source.Cluster, held *v1.Pod, closest []string) (*answer.Room, []answer.Step) {
	closest = closest[:min(len(closest), mostNodes)]
	residents, _ := residentsOf(ctx, c, closest)
	m := &movers{rules: newRules(c), movable: map[types.UID]bool{}}
	scene := source.Scene{Pods: []*v1.Pod{held}, Removable: m.movable, Evicts: true}
	for _, r := range residents {
		if mayMove(r) {
			scene.Pods, m.movable[r.UID] = append(scene.Pods, r.Pod), true
		}
	}
	if len(m.movable) == 0 {
		return nil, nil
	}
	simulator := c.Simulate(ctx, scene)
	if simulator == nil || !simulator.Complete {
		return nil, nil
	}
	plan := simulator.MakeRoom(ctx, held, closest, m)
	if c.Fail(simulator.Err()); plan == nil {
		return nil, nil
	}
	room := &answer.Room{Place: placeOf(plan.Landing)}
	for _, move := range plan.Moves {
		room.Moves = append(room.Moves, answer.Move{Pod: answer.PodRef(move.Pod), Owner: c.TopOwner(ctx, move.Pod),
			From: answer.Place{Node: plan.Node, Zones: zoneset.List(move.From)}, To: placeOf(move.To)})
	}
	return room, steps(c, plan)
}

func placeOf(landing simulate.Landing) answer.Place {
	return answer.Place{Node: landing.Node, Zones: zoneset.List(landing.Zones)}
}

// keepOff are the annotations, with their values, by which a pod asks autoscalers not to move it.
var keepOff = map[string]string{"cluster-autoscaler.kubernetes.io/safe-to-evict": "false", "karpenter.sh/do-not-disrupt": "true"}

// mayMove goes by the pod alone. An operator's pod that runs to completion may never be made again, and a member of a
// pod group may take the others with it.
func mayMove(r resident) bool {
	for key, value := range keepOff {
		if r.Annotations[key] == value {
			return false
		}
	}
	return metav1.GetControllerOfNoCopy(r.Pod) != nil && r.DeletionTimestamp == nil && !r.pinned && !admission.ComesWithNode(r.Pod) &&
		!admission.Critical(r.Pod) && r.Spec.SchedulingGroup == nil && (!runsToCompletion(r.Pod) || ofJob(r.Pod))
}

// movers is a simulate.Movers.
type movers struct {
	*rules
	movable map[types.UID]bool
}

func (m *movers) Cost(pod *v1.Pod) (simulate.Cost, bool) {
	cost := simulate.Cost{Priority: int64(corev1helpers.PodPriority(pod))}
	if hasEmptyDir(pod) {
		cost.Losses++
	}
	if runsToCompletion(pod) {
		cost.Losses += simulate.MostMoves + 1 // One such pod outweighs any number of scratch volumes.
	}
	return cost, m.movable[pod.UID]
}

// Allow charges every eviction at once, so that the moves need not wait for a new pod to become ready.
func (m *movers) Allow(ctx context.Context, pods []*v1.Pod) bool {
	evicted := tally{}
	for _, pod := range pods {
		terms := m.termsOf(ctx, pod)
		if !terms.known || evicted.blocks(terms) || evicted.evict(pod, terms) != "" {
			return false
		}
		// A second pod of such a set could be left waiting for the first to become ready.
		if set := terms.set; set != nil {
			if evicted[set.UID]++; evicted[set.UID] > 1 || set.stalls(pod, set.firstUnready) != "" {
				return false
			}
		}
	}
	return true
}

func (m *movers) Leaves(pod *v1.Pod) bool {
	_, stuck := m.StuckSince(pod, nil)
	return pod.DeletionTimestamp != nil && !stuck
}
