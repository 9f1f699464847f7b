package evict

import (
	"context"
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/source"
	"headroom.internal/headroom/internal/cli/words"
	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/model/disruption"
	"headroom.internal/headroom/internal/model/lessons"
	"headroom.internal/headroom/internal/model/message"
	"headroom.internal/headroom/internal/model/zoneset"
	"headroom.internal/headroom/internal/simulate"
)

// drain plays the draining of some nodes on a simulator.
type drain struct {
	*rules
	simulator *source.Simulation
	nodes     []string
	// rejections are by namespace, and read when first needed.
	rejections map[string]map[attempt]lessons.Rejection
	// lost marks the nodes that have stopped reporting.
	lost map[string]bool

	// These belong to one play. waits says, by controller, why its new pods have no node.
	evicted tally
	waits   map[types.UID]string
	// firstUnready is, for each ordered StatefulSet, the lowest ordinal that has no ready pod by now.
	firstUnready map[types.UID]int
}

// play cordons all the nodes, as kubectl does, and then evicts the pods in the order given. It changes nothing.
func (d *drain) play(ctx context.Context, residents []resident) (pods []answer.DrainedPod) {
	d.evicted, d.waits, d.firstUnready = tally{}, map[types.UID]string{}, map[types.UID]int{}
	if d.Err() != nil {
		return nil
	}
	d.simulator.Trial(func() {
		for _, node := range d.nodes {
			d.simulator.Cordon(node)
		}
		for _, r := range residents {
			pod := answer.DrainedPod{Pod: answer.PodRef(r.Pod), Owner: d.TopOwner(ctx, r.Pod),
				From: answer.Place{Node: r.Spec.NodeName, Zones: zoneset.List(d.simulator.ZonesOf(r.Pod))}}
			pod.Fate, pod.Reason = d.evict(ctx, r, &pod)
			pods = append(pods, pod)
		}
	})
	return pods
}

// evict also fills in the budgets that block the pod, and where its replacement lands.
func (d *drain) evict(ctx context.Context, r resident, result *answer.DrainedPod) (answer.Fate, string) {
	if admission.ComesWithNode(r.Pod) {
		return answer.FateStays, ""
	}
	if d.lost[r.Spec.NodeName] && !podutil.IsPodTerminal(r.Pod) {
		return answer.FateBlocked, "Its node has stopped reporting, so no kubelet will confirm that it has gone, and the drain waits for that."
	}
	if r.DeletionTimestamp != nil {
		if _, stuck := d.StuckSince(r.Pod, nil); stuck {
			return answer.FateBlocked, "It is stuck in Terminating, and the drain waits until it has gone."
		}
		d.simulator.Remove(ctx, r.Pod)
		return answer.FateEnds, ""
	}
	terms := d.termsOf(ctx, r.Pod)
	if d.evicted.blocks(terms) {
		for _, budget := range terms.budgets {
			result.Budgets = append(result.Budgets, answer.Ref{Group: "policy", Kind: "PodDisruptionBudget", Namespace: budget.Namespace, Name: budget.Name})
		}
		return answer.FateBlocked, whyBlocked(terms)
	}
	lost := d.evicted.evict(r.Pod, terms)
	d.simulator.Remove(ctx, r.Pod)
	if lost != "" {
		return answer.FateLost, lost
	}
	if set := terms.set; set != nil {
		if _, seen := d.firstUnready[set.UID]; !seen {
			d.firstUnready[set.UID] = set.firstUnready
		}
		if stall := set.stalls(r.Pod, d.firstUnready[set.UID]); stall != "" {
			return answer.FateWaits, stall
		}
	}
	fate, reason := d.replace(ctx, r, result)
	if result.To != nil && fate != answer.FateRejected {
		d.evicted.replaced(terms)
	} else if terms.set != nil {
		d.firstUnready[terms.set.UID] = ordinalOf(r.Pod)
	}
	if fate == answer.FateMoves && !terms.known {
		return answer.FateUnknown, "It would have a node, but whether it may be evicted and is then replaced could not be read."
	}
	return fate, reason
}

func whyBlocked(terms *terms) string {
	budget := terms.budgets[0]
	switch {
	case len(terms.budgets) > 1:
		return fmt.Sprintf("The budgets %s and %s both cover it, and the API evicts no pod that has two.", budget.Name, terms.budgets[1].Name)
	case disruption.Allowed(budget) > 0:
		return fmt.Sprintf("The budget %s is used up by evicted pods whose replacements would not run.", budget.Name)
	}
	return fmt.Sprintf("The budget %s allows no eviction: it has %d healthy and needs %d.", budget.Name, budget.Status.CurrentHealthy, budget.Status.DesiredHealthy)
}

func (d *drain) replace(ctx context.Context, r resident, result *answer.DrainedPod) (answer.Fate, string) {
	next := d.simulator.Successor(r.Pod)
	if r.pinned {
		result.To = &answer.Place{Node: r.Spec.NodeName}
		return answer.FateReturns, "Its controller sets nodeName, which no cordon stops."
	}
	risky, landing := d.simulator.MayBeRejected(ctx, next), d.simulator.Land(ctx, next)
	if landing.Node == "" {
		return answer.FateWaits, d.whyWaits(ctx, next)
	}
	result.To = new(placeOf(landing))
	switch doubt := d.pastRejection(ctx, next, landing.Node); {
	case !d.simulator.Models(next):
		return answer.FateUnknown, fmt.Sprintf("The scheduler %s has rules of its own. The node shown is the stock scheduler's choice.", next.Spec.SchedulerName)
	case landing.Rejection != "":
		return answer.FateRejected, fmt.Sprintf("Its scheduler, %s, does not keep it off a node that rejects it. %s", next.Spec.SchedulerName, landing.Rejection)
	case slices.Contains(d.nodes, landing.Node):
		return answer.FateReturns, "It tolerates the cordon."
	case doubt != "":
		return answer.FateUnknown, doubt
	case runsToCompletion(r.Pod) && !ofJob(r.Pod):
		return answer.FateUnknown, "It runs to completion, and its controller may not make it again."
	case risky:
		return answer.FateMoves, fmt.Sprintf("Its scheduler, %s, might also choose a node whose kubelet rejects it.", next.Spec.SchedulerName)
	case runsToCompletion(r.Pod):
		return answer.FateMoves, "Its work starts over."
	}
	return answer.FateMoves, ""
}

// whyWaits asks the nodes once for the pods of a controller. A pod with volumes of its own may wait for another reason.
func (d *drain) whyWaits(ctx context.Context, next *v1.Pod) string {
	key := metav1.GetControllerOfNoCopy(next).UID
	if slices.ContainsFunc(next.Spec.Volumes, func(v v1.Volume) bool { return v.PersistentVolumeClaim != nil }) {
		key = next.UID
	}
	if d.waits[key] == "" {
		if d.waits[key] = d.explain(d.simulator.Survey(ctx, next)); simulate.MayPreempt(next) {
			d.waits[key] += " Its priority may let it preempt other pods, which is not forecast."
		}
	}
	return d.waits[key]
}

// explain leaves the drained nodes out of it when no other node is even open to the pod, since their cordon is no news.
func (d *drain) explain(obstacles *simulate.Obstacles) string {
	var others []string
	for _, group := range obstacles.Groups {
		if !group.NotMeantFor() {
			return obstacles.Explanation
		}
		if nodes := slices.DeleteFunc(slices.Clone(group.Nodes), func(node string) bool { return slices.Contains(d.nodes, node) }); len(nodes) > 0 {
			others = append(others, words.AFew(nodes)+": "+group.Reason)
		}
	}
	switch {
	case len(obstacles.Groups) == 0:
		return obstacles.Explanation
	case len(others) == 0:
		return "No other node is left. " + message.RemedyLead + "add a node first."
	}
	return "No other node is open to it (" + strings.Join(others, "; ") + "). " + message.RemedyLead + "first add a node that it may use, or open one of those to it."
}
