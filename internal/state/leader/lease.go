// Package leader tells from its leader-election Lease whether a scheduler is running.
package leader

import (
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/utils/ptr"

	"headroom.internal/headroom/internal/base/names"
)

// publishingTime is how long a new holder is given to publish its profiles.
const publishingTime = 10 * time.Second

// Held tells whether the Lease has a holder who renewed it in time.
func Held(l *coordinationv1.Lease, now time.Time) bool {
	duration := time.Duration(ptr.Deref(l.Spec.LeaseDurationSeconds, 0)) * time.Second
	return holder(l) != "" && l.Spec.RenewTime != nil && now.Before(l.Spec.RenewTime.Add(duration))
}

// HeldByHeadroom tells whether a scheduler of ours is at work under the Lease, which may be nil.
//
// A holder that publishes no profiles is an earlier release, or a scheduler of the user's own with our plugins.
// On the stock scheduler's Lease, though, it cannot be told from the stock scheduler, and so does not count.
func HeldByHeadroom(l *coordinationv1.Lease, now time.Time) bool {
	if l == nil || !Held(l, now) {
		return false
	}
	newlyTaken := l.Spec.AcquireTime != nil && now.Sub(l.Spec.AcquireTime.Time) < publishingTime
	return len(Profiles(l)) > 0 || l.Name != names.StockSchedulerLease && !newlyTaken
}
