package source

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/state/leader"
)

// Profiles are those that Headroom's scheduler has published on its Lease. It reads that once.
func (c *Cluster) Profiles(ctx context.Context) []admission.Profile {
	return c.profiles.get(func() ([]admission.Profile, bool) {
		read := Read{Resource: "leases", Namespace: metav1.NamespaceSystem, Effect: "the scheduler is taken to have its default settings"}
		lease, ok := Get(ctx, c, read, c.CoordinationV1().Leases(read.Namespace).Get, names.SchedulerLease)
		return leader.Profiles(lease), ok
	})
}

// Profile is how Headroom's scheduler treats the pods of a schedulerName, and served tells whether it takes them at all.
// Where nothing is published, it is taken to run with its defaults.
func (c *Cluster) Profile(ctx context.Context, name string) (profile admission.Profile, served bool) {
	published := c.Profiles(ctx)
	if i := slices.IndexFunc(published, func(p admission.Profile) bool { return p.Name == name }); i >= 0 {
		return published[i], true
	}
	return admission.DefaultProfile(name), len(published) == 0 && name == names.Scheduler
}
