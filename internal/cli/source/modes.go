package source

import (
	"context"

	v1 "k8s.io/api/core/v1"

	"headroom.internal/headroom/internal/model/admission"
)

// NamespaceForMode reads a namespace for the mode that it chooses. It returns nil if there is none, or it may not be read.
func (c *Cluster) NamespaceForMode(ctx context.Context, name string) *v1.Namespace {
	namespace, _ := Get(ctx, c, Read{Resource: "namespaces", Effect: "their own modes are unknown"}, c.CoreV1().Namespaces().Get, name)
	return namespace
}

// ProfileFor is Profile for a pod's scheduler, in the mode that the pod's namespace chooses.
func (c *Cluster) ProfileFor(ctx context.Context, pod *v1.Pod) (profile admission.Profile, served bool) {
	if profile, served = c.Profile(ctx, pod.Spec.SchedulerName); !served {
		return profile, false
	}
	return profile.In(c.NamespaceForMode(ctx, pod.Namespace)), true
}
