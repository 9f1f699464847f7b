package source

import (
	"context"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/state/leader"
)

// SchedulerLease returns the Lease under which Headroom's scheduler works, which is the stock one's if it has replaced that.
// If it is not at work, that is its own Lease or nil. The effect is what the answer lacks if this may not be read.
func (c *Cluster) SchedulerLease(ctx context.Context, effect string) (lease *coordinationv1.Lease, ok bool) {
	read := Read{Resource: "leases", Namespace: metav1.NamespaceSystem, Effect: effect}
	get := c.CoordinationV1().Leases(read.Namespace).Get
	if lease, ok = Get(ctx, c, read, get, names.SchedulerLease); ok && (lease == nil || !leader.Held(lease, c.Now)) {
		if stock, _ := Get(ctx, c, read, get, names.StockSchedulerLease); leader.HeldByHeadroom(stock, c.Now) {
			return stock, true
		}
	}
	return lease, ok
}

// Profiles are those that Headroom's scheduler has published on its Lease. It reads that once.
func (c *Cluster) Profiles(ctx context.Context) []admission.Profile {
	return c.profiles.get(func() ([]admission.Profile, bool) {
		lease, ok := c.SchedulerLease(ctx, "the scheduler is taken to have its default settings")
		return leader.Profiles(lease), ok
	})
}

// Profile is how Headroom's scheduler treats the pods of a schedulerName, and served tells whether it takes them at all.
// Where nothing is published, it is taken to run with its defaults.
func (c *Cluster) Profile(ctx context.Context, name string) (profile admission.Profile, served bool) {
	return admission.ProfileAmong(c.Profiles(ctx), name)
}
