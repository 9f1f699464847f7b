package scaleup

import (
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	v1helper "k8s.io/kubernetes/pkg/apis/core/v1/helper"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/helper"

	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/model/refusal"
	configv1 "headroom.internal/headroom/pkg/apis/config/v1"
)

// expendableBelow is Cluster Autoscaler's default for the priority below which a pod gets no node.
const expendableBelow = -10

// Held is a pod that a scheduler has tried and not bound.
type Held struct {
	Pod    *v1.Pod
	Policy admission.Policy
	// HiddenOn are nodes that pass every stock filter and that Headroom refused. It may leave some out.
	HiddenOn []string
	// Volumes are those that the pod's claims are bound to.
	Volumes []*v1.PersistentVolume
	// PlacedOn is the node that the pod is being bound to, if it has been given one.
	PlacedOn string
}

// need is a held pod with what a new node must offer it.
type need struct {
	Held
	pod      *admission.Pod
	class    Class
	hiddenOn []*node
	affinity nodeaffinity.RequiredNodeAffinity
	// domains are the values that a node's labels may have for the sake of the pod's volumes, spread and pod affinity.
	// A placeholder can copy none of those, since it is in another namespace.
	domains map[string]sets.Set[string]
	// tied tells that the pod cannot leave its present nodes.
	tied bool
}

func newNeed(held Held, byName map[string]*node) *need {
	held.Policy.StockFiltersPassed = false
	n := &need{Held: held, pod: admission.NewPod(held.Pod), class: classOf(held.Pod),
		affinity: nodeaffinity.GetRequiredNodeAffinity(held.Pod), domains: map[string]sets.Set[string]{}}
	for _, name := range held.HiddenOn {
		if found := byName[name]; found != nil {
			n.hiddenOn = append(n.hiddenOn, found)
		}
	}
	_, namesHost := held.Pod.Spec.NodeSelector[v1.LabelHostname]
	n.tied = namesHost || admission.ComesWithNode(held.Pod) || len(n.terms()) == 0
	n.findDomains()
	return n
}

func (n *need) findDomains() {
	spec := &n.Pod.Spec
	// The pod must stay near something for the first keys, and apart from something for the others.
	var near, apart []string
	for _, term := range fwk.GetPodAffinityTerms(spec.Affinity) {
		near = append(near, term.TopologyKey)
	}
	if admission.Provisions(n.Pod) {
		near = append(near, v1.LabelTopologyZone)
	}
	for _, volume := range n.Volumes {
		if affinity := volume.Spec.NodeAffinity; affinity != nil && affinity.Required != nil {
			for _, term := range affinity.Required.NodeSelectorTerms {
				n.tied = n.tied || len(term.MatchFields) > 0
				for _, r := range term.MatchExpressions {
					near = append(near, r.Key)
				}
			}
		}
	}
	for _, term := range fwk.GetPodAntiAffinityTerms(spec.Affinity) {
		apart = append(apart, term.TopologyKey)
	}
	for _, spread := range spec.TopologySpreadConstraints {
		if spread.WhenUnsatisfiable == v1.DoNotSchedule {
			apart = append(apart, spread.TopologyKey)
		}
	}
	for _, key := range slices.Concat(near, apart) {
		for _, host := range n.hiddenOn {
			switch value, labelled := host.Object().Labels[key]; {
			case !labelled:
			case value == host.name() || value == host.Object().Labels[v1.LabelHostname]:
				n.tied = n.tied || slices.Contains(near, key)
			default:
				n.domains[key] = n.domains[key].Union(sets.New(value))
			}
		}
	}
}

// terms are the alternatives of the pod's required node affinity that a new node could meet.
func (n *need) terms() []v1.NodeSelectorTerm {
	required := admission.RequiredNodes(n.Pod.Spec.Affinity)
	if required == nil {
		return []v1.NodeSelectorTerm{{}}
	}
	var terms []v1.NodeSelectorTerm
	for _, term := range required.NodeSelectorTerms {
		aboutHost := func(r v1.NodeSelectorRequirement) bool { return r.Key == v1.LabelHostname }
		picksHost := func(r v1.NodeSelectorRequirement) bool { return aboutHost(r) && r.Operator == v1.NodeSelectorOpIn }
		picksName := func(r v1.NodeSelectorRequirement) bool { return r.Operator == v1.NodeSelectorOpIn }
		empty := len(term.MatchExpressions)+len(term.MatchFields) == 0
		if !empty && !slices.ContainsFunc(term.MatchExpressions, picksHost) && !slices.ContainsFunc(term.MatchFields, picksName) {
			// A new node is none of the hosts that the pod avoids.
			terms = append(terms, v1.NodeSelectorTerm{MatchExpressions: slices.DeleteFunc(slices.Clone(term.MatchExpressions), aboutHost)})
		}
	}
	return terms
}

// obstacle says why no node is asked for a pod, whatever nodes there are, or is empty.
func (n *need) obstacle(s Settings) string {
	switch {
	case n.tied:
		return "the pod is tied to its present nodes, by name, by a volume or by pod affinity"
	case len(n.Pod.Spec.ResourceClaims) > 0 || n.pod.UsesDRA(n.Policy):
		return "Headroom cannot tell which DRA devices a new node would have"
	case n.Pod.Spec.SchedulingGroup != nil:
		return "the pod belongs to a group, which one more node might not start"
	case s.Autoscaler == configv1.ClusterAutoscaler && corev1helpers.PodPriority(n.Pod) < expendableBelow:
		return "Cluster Autoscaler adds no node for a pod of so low a priority"
	}
	return ""
}

// selects tells whether a node's labels suit the pod.
func (n *need) selects(host *node) bool {
	for key, values := range n.domains {
		if !values.Has(host.Object().Labels[key]) {
			return false
		}
	}
	matches, _ := n.affinity.Match(host.Object()) // A term that does not parse matches nothing.
	return matches
}

func (n *need) tolerates(host *node) bool {
	_, repelled := corev1helpers.FindMatchingUntoleratedTaint(klog.Logger{}, host.Object().Spec.Taints, n.Pod.Spec.Tolerations, helper.DoNotScheduleTaintsFilterFunc(), true)
	return !repelled
}

// fitsTotals tells whether a node has the totals for the pod.
func (n *need) fitsTotals(host *admission.Node) bool {
	return len(host.Fit(n.pod, n.Policy))+len(host.Unlisted(n.pod, n.Policy)) == 0
}

// takeTotals gives the pod room by totals alone, as an autoscaler would, and reports whether any was left.
func (n *need) takeTotals() bool {
	for _, host := range n.hiddenOn {
		if host.totals == nil {
			host.totals = admission.NewNode(host.Object(), host.Pods(), admission.Knowledge{})
		}
		if n.fitsTotals(host.totals) {
			host.totals = with(host.totals, n.Pod)
			return true
		}
	}
	return false
}

// lacksDevices tells whether a node shows none of some device that the pod needs, as before its plugin has started.
func (n *need) lacksDevices(host *node) bool {
	none := func(r refusal.Refusal) bool {
		amount, _ := host.Allocatable(r.Resource)
		return v1helper.IsExtendedResourceName(r.Resource) && amount == 0
	}
	return len(host.Unlisted(n.pod, n.Policy)) > 0 || slices.ContainsFunc(host.Fit(n.pod, n.Policy), none)
}

// runsOn tells whether a node would run the pod, at once or after a brief wait.
func (n *need) runsOn(host *admission.Node) bool {
	return n.fitsTotals(host) && admission.Decide(n.pod, host, n.Policy).Outcome != admission.Refuse && !host.KeepsOff(n.Pod)
}

// models returns one node of each kind that would run the pod if it were new. If there is none, it says why.
// The newest node of a kind speaks for it, so that one which came up in another shape ends the requests for that kind.
func (n *need) models(newestFirst []*node, starting func(*node) bool) (models []*node, why string) {
	why = "the zones of no node that the pod could use are known, which takes Headroom's agent"
	judged, terms := map[kind]bool{}, n.terms()
	for _, host := range newestFirst {
		if judged[host.kind] || !n.selects(host) || !n.tolerates(host) || starting(host) || !slices.ContainsFunc(terms, host.meets) {
			continue
		}
		switch known := host.Source() != refusal.API; {
		case !known || !n.fitsTotals(host.asNew()):
			// A node in use may only have lost its agent or a device. An idle one is what the last request brought.
			judged[host.kind] = host.idle()
		case n.runsOn(host.asNew()):
			judged[host.kind], models = true, append(models, host)
		default:
			judged[host.kind], why = true, "no known kind of node would admit the pod, even when empty"
		}
		if judged[host.kind] && host.idle() && !slices.Contains(models, host) {
			why = "the newest node of its kind, " + host.name() + ", is empty and does not take the pod"
		}
	}
	if typed := slices.DeleteFunc(slices.Clone(models), func(model *node) bool { return !model.kind.typed() }); len(typed) > 0 {
		return typed, ""
	}
	return models, why
}

// requirements keep a new node to the pod's domains and to the kinds of the models.
func (n *need) requirements(models []*node) (all []v1.NodeSelectorRequirement) {
	in := func(key string, values sets.Set[string]) {
		all = append(all, v1.NodeSelectorRequirement{Key: key, Operator: v1.NodeSelectorOpIn, Values: sets.List(values)})
	}
	for i, key := range kindLabels {
		values := sets.New[string]()
		for _, model := range models {
			values.Insert(model.kind.labels[i])
		}
		if !values.Has("") {
			in(key, values)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(n.domains)) {
		in(key, n.domains[key])
	}
	return all
}
