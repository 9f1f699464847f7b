package fit

import (
	"context"
	"fmt"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/cli/source"
	"headroom.internal/headroom/internal/state/leader"
)

// followAdoption gives the model to the scheduler that the guard would. A dry run has shown that already, unless it
// failed or the files hold the namespace.
func (p *plan) followAdoption(ctx context.Context, c *source.Cluster) {
	spec := &p.model.Spec
	if p.Template.Spec.SchedulerName != v1.DefaultSchedulerName || spec.NodeName != "" || spec.SchedulingGroup != nil {
		return
	}
	namespace := p.tenant.appliedNamespace()
	if namespace == nil && p.preview.SchedulerName() == "" {
		// If this is forbidden, the pod stays with the scheduler that it names.
		namespace, _ = c.CoreV1().Namespaces().Get(ctx, p.Ref.Namespace, metav1.GetOptions{})
	}
	if namespace != nil && namespace.Labels[names.AdoptLabel] == "true" && namespace.Labels[names.GuardLabel] != "off" {
		spec.SchedulerName = leader.Preferred(c.Profiles(ctx))
	}
	if spec.SchedulerName != v1.DefaultSchedulerName {
		p.notes = append(p.notes, fmt.Sprintf("Its pods are given to the scheduler %s as they are created.", spec.SchedulerName))
	}
}

// appliedNamespace is nil unless the bundle has it.
func (t *tenant) appliedNamespace() *v1.Namespace {
	for _, namespace := range overlay[*v1.Namespace](nil, t.companions, "") {
		if namespace.Name == t.namespace {
			return namespace
		}
	}
	return nil
}
