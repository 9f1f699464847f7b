package scaleup

import (
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"headroom.internal/headroom/internal/base/names"
	configv1 "headroom.internal/headroom/pkg/apis/config/v1"
)

const (
	// placeholderImage is never pulled.
	placeholderImage = "registry.k8s.io/pause:3.10"
	// mostTerms bounds a placeholder's size, since each term repeats the list of nodes to rule out.
	mostTerms = 4
)

// IsPlaceholder tells whether Headroom made a pod in order to ask for a node.
func IsPlaceholder(pod *v1.Pod) bool {
	return pod.Namespace == names.ScaleUpNamespace && pod.Labels[names.PlaceholderLabel] != ""
}

// Owner is the held pod that a placeholder was made for.
func Owner(placeholder *v1.Pod) (name types.NamespacedName, uid types.UID) {
	name.Namespace, name.Name, _ = strings.Cut(placeholder.Annotations[names.PlaceholderPodAnnotation], "/")
	return name, types.UID(placeholder.Labels[names.PlaceholderLabel])
}

// PlaceholderName is the same each time for one pod, so that two schedulers cannot both ask for it.
func PlaceholderName(owner types.UID) string { return "node-for-" + string(owner) }

// newPlaceholder asks for one node of the models' kinds. It has the pod's own selectors and tolerations and no others,
// so it reaches no node that the pod could not have asked for. It does not rule out any present node yet.
func newPlaceholder(n *need, models []*node) *v1.Pod {
	required := &v1.NodeSelector{}
	for _, term := range n.terms() {
		term.MatchExpressions = slices.Concat(term.MatchExpressions, n.requirements(models))
		suits := func(model *node) bool { return model.meets(term) }
		if len(required.NodeSelectorTerms) < mostTerms && slices.ContainsFunc(models, suits) {
			required.NodeSelectorTerms = append(required.NodeSelectorTerms, term)
		}
	}
	container := v1.Container{Name: "placeholder", Image: placeholderImage, SecurityContext: &v1.SecurityContext{
		AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true), Capabilities: &v1.Capabilities{Drop: []v1.Capability{"ALL"}},
	}}
	if !models[0].kind.typed() {
		// With no instance type to name, only the pod's size can describe the node.
		container.Resources.Limits = resourcehelper.PodRequests(n.Pod, resourcehelper.PodResourcesOptions{})
	}
	placeholders := &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: names.PlaceholderLabel, Operator: metav1.LabelSelectorOpExists}}}
	return &v1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: names.ScaleUpNamespace, Name: PlaceholderName(n.Pod.UID),
			Labels:      map[string]string{names.PlaceholderLabel: string(n.Pod.UID)},
			Annotations: map[string]string{names.PlaceholderPodAnnotation: n.Pod.Namespace + "/" + n.Pod.Name},
		},
		Spec: v1.PodSpec{
			SchedulerName: names.PlaceholderScheduler, PriorityClassName: names.ScaleUpNamespace,
			NodeSelector: n.Pod.Spec.NodeSelector, Tolerations: n.Pod.Spec.Tolerations,
			Affinity: &v1.Affinity{
				NodeAffinity: &v1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: required},
				PodAntiAffinity: &v1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []v1.PodAffinityTerm{
					{TopologyKey: v1.LabelHostname, LabelSelector: placeholders},
				}},
			},
			Containers:                   []v1.Container{container},
			AutomountServiceAccountToken: new(false), EnableServiceLinks: new(false),
			SecurityContext: &v1.PodSecurityContext{RunAsNonRoot: new(true), SeccompProfile: &v1.SeccompProfile{Type: v1.SeccompProfileTypeRuntimeDefault}},
		},
	}
}

// ruleOut keeps a new placeholder off every node that is not starting, and returns those that must be labelled for it.
func (s Settings) ruleOut(placeholder *v1.Pod, nodes []*node, starting func(*node) bool) (unlabelled []*v1.Node) {
	terms := placeholder.Spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
	// The list must not be empty, and no node has this value.
	excluded := v1.NodeSelectorRequirement{Key: s.idLabel(), Operator: v1.NodeSelectorOpNotIn, Values: []string{placeholder.Name}}
	for i := range terms {
		terms[i].MatchExpressions = append(terms[i].MatchExpressions, excluded)
	}
	for _, host := range s.takers(placeholder, nodes) {
		if starting(host) {
			continue
		}
		id, labelled := host.Object().Labels[excluded.Key]
		if !labelled {
			id, unlabelled = NodeID(host.Object()), append(unlabelled, host.Object())
		}
		excluded.Values = append(excluded.Values, id)
	}
	for _, term := range terms {
		term.MatchExpressions[len(term.MatchExpressions)-1] = excluded
	}
	return unlabelled
}

// takers are the nodes whose labels satisfy a placeholder, and which another placeholder could rule out.
func (s Settings) takers(placeholder *v1.Pod, nodes []*node) (takers []*node) {
	affinity := nodeaffinity.GetRequiredNodeAffinity(placeholder)
	for _, host := range nodes {
		_, labelled := host.Object().Labels[s.idLabel()]
		if matches, _ := affinity.Match(host.Object()); matches && (labelled || s.Autoscaler == configv1.Karpenter) {
			takers = append(takers, host)
		}
	}
	return takers
}
