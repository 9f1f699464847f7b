package admission

import (
	"cmp"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/component-helpers/nodedeclaredfeatures"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/utils/ptr"

	"headroom.internal/headroom/internal/model/refusal"
)

const (
	// Older kubelets admit a Strict pod whatever their runtime.
	strictGroupsSince = 33
	// Older kubelets can run with this check off.
	declaredFeaturesSince = 37
)

// osOf is empty when the node does not say.
func osOf(node *v1.Node) string {
	return cmp.Or(node.Status.NodeInfo.OperatingSystem, node.Labels[v1.LabelOSStable])
}

// platform holds the rules that come just before the fit check.
func (n *Node) platform(p *Pod) (refusal.Refusal, bool) {
	if p.osLabel != nil || p.object.Spec.OS != nil {
		r := refusal.Refusal{Cause: refusal.OperatingSystem, Source: refusal.API, Found: osOf(n.object)}
		switch {
		case r.Found == "":
		case p.osLabel != nil && *p.osLabel != r.Found:
			r.Reason, r.Subject = "PodOSSelectorNodeLabelDoesNotMatch", "the label "+v1.LabelOSStable+"="+*p.osLabel
			return r, true
		case p.object.Spec.OS != nil && string(p.object.Spec.OS.Name) != r.Found:
			r.Reason, r.Subject = "PodOSNotSupported", "spec.os.name "+string(p.object.Spec.OS.Name)
			return r, true
		}
	}
	if features := n.object.Status.Features; p.strictGroups && n.kubeletMinor() >= strictGroupsSince &&
		(features == nil || !ptr.Deref(features.SupplementalGroupsPolicy, false)) {
		return refusal.Refusal{Cause: refusal.SupplementalGroups, Reason: "SupplementalGroupsPolicyNotSupported", Source: refusal.API}, true
	}
	return refusal.Refusal{}, false
}

// placement holds the rules that only a pod which bypasses the scheduler can break.
func (n *Node) placement(p *Pod) (refusal.Refusal, bool) {
	if matches, _ := nodeaffinity.GetRequiredNodeAffinity(p.object).Match(n.object); !matches {
		return refusal.Refusal{Cause: refusal.NodeAffinity, Reason: "NodeAffinity", Source: refusal.API}, true
	}
	evicts := func(taint *v1.Taint) bool { return taint.Effect == v1.TaintEffectNoExecute }
	if taint, found := corev1helpers.FindMatchingUntoleratedTaint(silent, n.object.Spec.Taints, p.object.Spec.Tolerations, evicts, true); found {
		return refusal.Refusal{Cause: refusal.Taint, Reason: "TaintToleration", Source: refusal.API, Subject: taint.Key}, true
	}
	if missing := n.undeclaredFeatures(p); len(missing) > 0 {
		return refusal.Refusal{Cause: refusal.Feature, Reason: "PodFeatureUnsupported", Source: refusal.API, Subject: strings.Join(missing, ", ")}, true
	}
	return refusal.Refusal{}, false
}

func (n *Node) undeclaredFeatures(p *Pod) []string {
	minor := n.kubeletMinor()
	if minor < declaredFeaturesSince || minor > modelledMinor {
		return nil
	}
	features := nodedeclaredfeatures.DefaultFramework
	needed, err := features.InferForPodScheduling(&nodedeclaredfeatures.PodInfo{Spec: &p.object.Spec}, version.MajorMinor(1, minor))
	if err != nil || needed.IsEmpty() {
		return nil
	}
	match, err := features.MatchNode(needed, n.object)
	if err != nil {
		return nil
	}
	return match.UnsatisfiedRequirements
}

// support holds the rules that come after the fit check.
func (n *Node) support(p *Pod) (refusal.Refusal, bool) {
	facts := n.knowledge.Facts
	if p.appArmor || p.podLevel {
		windows, source := osOf(n.object) == string(v1.Windows), refusal.Facts
		if windows {
			source = refusal.API
		}
		// Only Linux kubelets have the AppArmor handler.
		if p.appArmor && !windows && facts != nil && facts.lacksAppArmor {
			return refusal.Refusal{Cause: refusal.AppArmor, Reason: "AppArmor", Source: source}, true
		}
		if p.podLevel && (windows || facts != nil && !facts.podLevelResources) {
			return refusal.Refusal{Cause: refusal.PodLevelResources, Reason: "PodLevelResourcesNotSupported", Source: source}, true
		}
	}
	if n.trouble.shutdown {
		return refusal.Refusal{Cause: refusal.Shutdown, Reason: "NodeShutdown", Source: refusal.API}, true
	}
	return refusal.Refusal{}, false
}
