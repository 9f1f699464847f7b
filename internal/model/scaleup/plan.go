package scaleup

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"

	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/model/refusal"
)

const (
	// departure is how near its deadline a terminating pod must be for its room to be worth waiting for.
	departure = time.Minute
	// fastestLaunch is the least time from an autoscaler's decision to the node's registration.
	fastestLaunch     = 20 * time.Second
	mostTaintedInTurn = 3
)

// World is what a plan is made from.
type World struct {
	Now   time.Time
	Nodes []*admission.Node
	Held  []Held
	// Bound are the pods that the scheduler has bound since the last plan.
	Bound []Held
	// Rejected are the pods that a node which came for them has rejected since then.
	Rejected []*v1.Pod
	// Placeholders are all that exist. One whose pod is not among Held is left alone, and counts against the limits.
	Placeholders []*v1.Pod
	History      History
}

// Plan is what to do, in the order of its fields, so that there are never more placeholders than nodes are needed.
type Plan struct {
	Delete []*v1.Pod
	Create []Creation
	// Protect are the pods of Bound that would fit on another node only by totals.
	Protect []*v1.Pod
	// Stories leaves out the pods whose story stays as it is.
	Stories map[types.UID]Story
	History History
}

// Creation is a new placeholder.
type Creation struct {
	Placeholder *v1.Pod
	// Label are the nodes that must first get names.NodeIDLabel.
	Label []*v1.Node
	// For are the pods that would run on its node.
	For []types.UID
}

// request is one node to ask for.
type request struct {
	// pods would run on it. The first is the placeholder's owner.
	pods   []*need
	models []*node
	// filled is the largest model, as new, with those pods.
	filled *admission.Node
	kind   kind
}

type planner struct {
	Settings
	Plan
	now     time.Time
	nodes   []*node
	awaited map[string]time.Time
	// undecided are the placeholders that have been neither kept nor deleted, by their owners.
	undecided map[types.UID]*v1.Pod
	// outstanding counts the placeholders that there will be, by their owners' namespaces.
	outstanding map[string]int
	total       int
	requests    []*request
	// spokenFor are the new nodes that a placeholder keeps while a pod is being bound to them.
	spokenFor map[string]bool
}

// Plan works out which placeholders there should be. It changes nothing in the world.
func (s Settings) Plan(w World) Plan {
	p := &planner{
		Settings: s, Plan: Plan{Stories: map[types.UID]Story{}, History: w.History.carriedOver(w.Now)},
		now: w.Now, undecided: map[types.UID]*v1.Pod{}, outstanding: map[string]int{}, spokenFor: map[string]bool{},
	}
	needs := p.read(w)
	p.learn(w)
	// Requests are judged first, since one that is given up stops every pod of its class.
	needs = slices.DeleteFunc(needs, p.review)
	for _, n := range needs {
		p.consider(n)
	}
	for _, r := range p.requests {
		p.ask(r)
	}
	for _, placeholder := range w.Placeholders {
		if _, owner := Owner(placeholder); p.undecided[owner] != nil {
			p.Delete = append(p.Delete, placeholder)
		}
	}
	return p.Plan
}

// read returns the held pods in the order in which they are served.
func (p *planner) read(w World) (needs []*need) {
	byName, objects := map[string]*node{}, []*v1.Node{}
	for _, view := range w.Nodes {
		host := &node{Node: view, kind: kindOf(view.Object())}
		p.nodes, objects, byName[host.name()] = append(p.nodes, host), append(objects, view.Object()), host
	}
	slices.SortFunc(p.nodes, func(a, b *node) int {
		return cmp.Or(b.Object().CreationTimestamp.Compare(a.Object().CreationTimestamp.Time), cmp.Compare(a.name(), b.name()))
	})
	p.awaited = Awaited(objects, func(name string) bool { return byName[name].Source() != refusal.API }, p.now)

	held := map[types.UID]bool{}
	for _, h := range w.Held {
		n := newNeed(h, byName)
		p.History.recall(n, p.now)
		needs, held[h.Pod.UID] = append(needs, n), true
	}
	for _, placeholder := range w.Placeholders {
		if name, owner := Owner(placeholder); held[owner] {
			p.undecided[owner] = placeholder
		} else {
			p.count(name.Namespace)
		}
	}
	slices.SortFunc(needs, func(a, b *need) int {
		return cmp.Or(cmp.Compare(corev1helpers.PodPriority(b.Pod), corev1helpers.PodPriority(a.Pod)),
			a.Pod.CreationTimestamp.Compare(b.Pod.CreationTimestamp.Time), cmp.Compare(a.Pod.UID, b.Pod.UID))
	})
	return needs
}

// learn takes in what has become of pods since the last plan.
func (p *planner) learn(w World) {
	for _, bound := range w.Bound {
		n := newNeed(bound, nil)
		if p.History.served(n.class); n.obstacle(p.Settings) == "" && p.Protection(n.Pod) != nil && p.movesOnlyByTotals(n) {
			p.Protect = append(p.Protect, n.Pod)
		}
	}
	for _, pod := range w.Rejected {
		if class := classOf(pod); p.now.Sub(p.History[class].lastAsked) < StartUp {
			p.History.giveUp(class, "the kubelet of the new node "+pod.Spec.NodeName+" rejected one", p.now)
		}
	}
}

// movesOnlyByTotals tells whether an autoscaler would see room for a bound pod on another node, while there is none.
func (p *planner) movesOnlyByTotals(n *need) (seemsToFit bool) {
	for _, host := range p.nodes {
		if host.name() == n.Pod.Spec.NodeName || !n.selects(host) || !n.tolerates(host) || host.KeepsOff(n.Pod) || !n.fitsTotals(host.Node) {
			continue
		}
		if _, awaited := p.awaited[host.name()]; !awaited && n.runsOn(host.Node) {
			return false
		}
		seemsToFit = true
	}
	return seemsToFit
}

func (p *planner) count(namespace string) {
	p.outstanding[namespace]++
	p.total++
}

// starting returns the test for a node that may yet come to take the pod.
func (p *planner) starting(n *need) func(*node) bool {
	return func(host *node) bool {
		if !young(host.Object(), p.now) || Leaving(host.Object()) {
			return false
		}
		_, ready := readySince(host.Object())
		_, awaited := p.awaited[host.name()]
		return !ready || awaited || !n.tolerates(host) || n.lacksDevices(host)
	}
}

// review gives up a request that has failed. It returns true for a pod that needs no more thought.
func (p *planner) review(n *need) bool {
	placeholder := p.undecided[n.Pod.UID]
	// Until the pod is bound, its placeholder keeps the autoscaler from removing the empty node.
	keep := func() {
		delete(p.undecided, n.Pod.UID)
		p.count(n.Pod.Namespace)
	}
	if n.PlacedOn != "" {
		p.History.served(n.class)
		chosen := func(host *node) bool { return host.name() == n.PlacedOn }
		if placeholder != nil && !p.spokenFor[n.PlacedOn] && slices.ContainsFunc(p.takers(placeholder, p.nodes), chosen) {
			p.spokenFor[n.PlacedOn] = true
			keep()
		}
		return true
	}
	if len(n.hiddenOn) == 0 {
		p.Stories[n.Pod.UID] = Story{}
		return true
	}
	_, backingOff := p.History.backingOff(n.class, p.now)
	overdue := placeholder != nil && max(p.now.Sub(placeholder.CreationTimestamp.Time), p.History[n.class].waited) >= p.Timeout
	if !overdue && !backingOff && p.aboutToGo(n) {
		if placeholder != nil {
			keep()
		}
		return true
	}
	if placeholder == nil || backingOff {
		return false
	}
	why := p.disappointment(n, placeholder)
	if why == "" && overdue {
		why = fmt.Sprintf("no node that takes the pod came within %s", p.Timeout)
	}
	if why != "" {
		p.History.giveUp(n.class, why, p.now)
	}
	return false
}

// aboutToGo tells whether the pod's next attempt may place it, on a new node or in room that is being freed.
func (p *planner) aboutToGo(n *need) bool {
	starting := p.starting(n)
	for _, host := range p.nodes {
		if !young(host.Object(), p.now) {
			break
		}
		if n.selects(host) && !Leaving(host.Object()) && !starting(host) && n.runsOn(host.Node) {
			return true
		}
	}
	return slices.ContainsFunc(n.hiddenOn, func(host *node) bool {
		return !starting(host) && !Leaving(host.Object()) && n.runsOn(host.afterDepartures(p.now))
	})
}

// disappointment says why a node that has satisfied the placeholder is no reason to ask for another, or is empty.
func (p *planner) disappointment(n *need, placeholder *v1.Pod) string {
	starting, takers := p.starting(n), p.takers(placeholder, p.nodes)
	if n.taintedInTurn(takers, placeholder.CreationTimestamp.Time) >= mostTaintedInTurn {
		return "one new node after another has a taint that the pod does not tolerate"
	}
	for _, host := range takers {
		object := host.Object()
		if starting(host) || !young(object, p.now) && object.CreationTimestamp.Before(&placeholder.CreationTimestamp) {
			continue
		}
		ready, _ := readySince(object)
		served := func(other *v1.Pod) bool {
			return !admission.ComesWithNode(other) && (!other.CreationTimestamp.After(ready) || classOf(other) == n.class)
		}
		switch d := admission.Decide(n.pod, host.asNew(), n.Policy); {
		case d.Outcome == admission.Refuse:
			return "the new node would refuse the pod even when empty (" + d.First().Detail(host.name()) + ")"
		case !slices.ContainsFunc(host.Pods(), served):
			return "the new node " + host.name() + " took no pod that had waited for it"
		}
	}
	return ""
}

// taintedInTurn counts the nodes that the pod does not tolerate and that each came well after the one before was Ready.
// An autoscaler that does not know of a taint adds such nodes for as long as it is asked. Nodes with a start-up taint
// that it does know of come together.
func (n *need) taintedInTurn(newestFirst []*node, asked time.Time) (count int) {
	last := asked
	for _, host := range slices.Backward(newestFirst) {
		since, ready := readySince(host.Object())
		if ready && !n.tolerates(host) && !Leaving(host.Object()) && !host.Object().CreationTimestamp.Time.Before(last) {
			count, last = count+1, since.Add(fastestLaunch)
		}
	}
	return count
}

// consider finds a pod its place on a node to ask for, or says why it has none.
func (p *planner) consider(n *need) {
	tell := func(stage Stage, format string, args ...any) {
		p.Stories[n.Pod.UID] = Story{Stage: stage, Text: fmt.Sprintf(format, args...)}
	}
	if story, backingOff := p.History.backingOff(n.class, p.now); backingOff {
		p.Stories[n.Pod.UID] = story
		return
	}
	var models []*node
	why := n.obstacle(p.Settings)
	if why == "" {
		models, why = n.models(p.nodes, p.starting(n))
	}
	switch {
	case len(models) == 0:
		tell(NotRequested, "Headroom asks for no node, because %s.", why)
	case !n.takeTotals():
		tell(LeftToAutoscaler, "The nodes lack even the totals for all the pods that wait, so the autoscaler should act on this one by itself. "+
			"Headroom asks for a node if it is still held afterwards.")
	case p.join(n, models):
	case p.outstanding[n.Pod.Namespace] >= p.MaxNodesPerNamespace:
		tell(Queued, "The request for a node waits its turn, since a namespace may ask for %d at a time.", p.MaxNodesPerNamespace)
	case p.total >= p.MaxNodes:
		tell(Queued, "The request for a node waits its turn, since the cluster may ask for %d at a time.", p.MaxNodes)
	default:
		// Counting on the largest model never asks for too many. If a smaller one comes, the rest ask again.
		largest := slices.MaxFunc(models, compareSize)
		p.requests = append(p.requests, &request{pods: []*need{n}, models: models, filled: with(largest.asNew(), n.Pod), kind: largest.kind})
		p.count(n.Pod.Namespace)
	}
}

// join puts a pod on a node that is being asked for anyway, if its zones have room.
func (p *planner) join(n *need, models []*node) bool {
	for _, r := range p.requests {
		sameKind := func(model *node) bool { return model.kind == r.kind }
		if slices.ContainsFunc(models, sameKind) && n.selects(&node{Node: r.filled}) && n.runsOn(r.filled) {
			r.pods, r.filled = append(r.pods, n), with(r.filled, n.Pod)
			return true
		}
	}
	return false
}

// ask keeps a request's placeholder, or makes one that rules out the nodes which have come since.
func (p *planner) ask(r *request) {
	owner := r.pods[0]
	starting := p.starting(owner)
	settled := func(host *node) bool { return !starting(host) }
	placeholder, unlabelled := p.undecided[owner.Pod.UID], []*v1.Node(nil)
	keep := placeholder != nil && !slices.ContainsFunc(p.takers(placeholder, p.nodes), settled)
	if !keep {
		placeholder = newPlaceholder(owner, r.models)
		unlabelled = p.ruleOut(placeholder, p.nodes, starting)
	}

	story := Story{Stage: Requested, Text: fmt.Sprintf("Headroom has asked the autoscaler for a node, and waits up to %s for it.", p.Timeout)}
	if slices.ContainsFunc(p.takers(placeholder, p.nodes), starting) {
		story = Story{Stage: Starting, Text: "A new node has registered. The pod waits for it to get ready and to report its NUMA zones."}
	}
	creation := Creation{Placeholder: placeholder, Label: unlabelled}
	for _, n := range r.pods {
		p.History.ask(n.class, p.now)
		p.Stories[n.Pod.UID], creation.For = story, append(creation.For, n.Pod.UID)
	}
	if keep {
		delete(p.undecided, owner.Pod.UID)
	} else {
		p.Create = append(p.Create, creation)
	}
}
