package admission

import (
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/utils/ptr"

	"headroom.internal/headroom/internal/model/refusal"
)

// RuntimeClasses finds the handler that a RuntimeClass names.
type RuntimeClasses func(class string) (handler string, known bool)

// RuntimeNeeds is what a pod asks of a container runtime. A kubelet looks at it only after it has admitted the pod,
// and then tries for ever to start one whose needs are not met.
type RuntimeNeeds struct {
	// Class is empty for the default handler.
	Class                            string
	UserNamespace, RecursiveReadOnly bool
}

// RuntimeNeedsOf leaves out ephemeral containers, without which a pod runs all the same.
func RuntimeNeedsOf(pod *v1.Pod) RuntimeNeeds {
	needs := RuntimeNeeds{Class: ptr.Deref(pod.Spec.RuntimeClassName, ""), UserNamespace: !ptr.Deref(pod.Spec.HostUsers, true)}
	for container := range podutil.ContainerIter(&pod.Spec, podutil.InitContainers|podutil.Containers) {
		for i := range container.VolumeMounts {
			if ptr.Deref(container.VolumeMounts[i].RecursiveReadOnly, "") == v1.RecursiveReadOnlyEnabled {
				needs.RecursiveReadOnly = true
			}
		}
	}
	return needs
}

// Unmet tells whether a node's status proves that its runtime cannot start the pod. Classes may be nil.
func (needs RuntimeNeeds) Unmet(node *v1.Node, classes RuntimeClasses) (refusal.Refusal, bool) {
	// The list is empty for an old runtime, and for a moment after a kubelet starts.
	handlers := node.Status.RuntimeHandlers
	if needs == (RuntimeNeeds{}) || len(handlers) == 0 {
		return refusal.Refusal{}, false
	}
	// A Windows kubelet ignores hostUsers.
	needs.UserNamespace = needs.UserNamespace && osOf(node) != string(v1.Windows)

	r := refusal.Refusal{Source: refusal.API}
	name, known := "", needs.Class == ""
	if !known && classes != nil {
		name, known = classes(needs.Class)
	}
	// If the pod's handler is not known, only what every handler lacks is proof.
	if known {
		r.Subject = name
		i := slices.IndexFunc(handlers, func(h v1.NodeRuntimeHandler) bool { return h.Name == name })
		switch {
		case i >= 0:
			handlers = handlers[i : i+1]
		case !servesUnlisted(node, name):
			r.Cause, r.Found = refusal.RuntimeHandler, needs.Class
			return r, true
		default:
			handlers = nil // The kubelet grants no feature to a handler that is not listed.
		}
	}
	switch {
	case needs.UserNamespace && allLack(handlers, func(f *v1.NodeRuntimeHandlerFeatures) *bool { return f.UserNamespaces }):
		r.Cause = refusal.UserNamespaces
	case needs.RecursiveReadOnly && allLack(handlers, func(f *v1.NodeRuntimeHandlerFeatures) *bool { return f.RecursiveReadOnlyMounts }):
		r.Cause = refusal.RecursiveReadOnly
	default:
		return refusal.Refusal{}, false
	}
	return r, true
}

// servesUnlisted tells whether a runtime accepts a handler even when it does not list it. Each has a default one,
// and cri-dockerd takes "docker" for that too.
func servesUnlisted(node *v1.Node, handler string) bool {
	return handler == "" || handler == "docker" && strings.HasPrefix(node.Status.NodeInfo.ContainerRuntimeVersion, "docker://")
}

// allLack is false if some handler has the feature, or does not say.
func allLack(handlers []v1.NodeRuntimeHandler, feature func(*v1.NodeRuntimeHandlerFeatures) *bool) bool {
	return !slices.ContainsFunc(handlers, func(h v1.NodeRuntimeHandler) bool {
		return h.Features == nil || ptr.Deref(feature(h.Features), true)
	})
}
