// Package leader tells from its leader-election Lease whether a scheduler is running.
package leader

import (
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/utils/ptr"
)

// Held tells whether the Lease has a holder who renewed it in time.
func Held(l *coordinationv1.Lease, now time.Time) bool {
	duration := time.Duration(ptr.Deref(l.Spec.LeaseDurationSeconds, 0)) * time.Second
	return ptr.Deref(l.Spec.HolderIdentity, "") != "" && l.Spec.RenewTime != nil && now.Before(l.Spec.RenewTime.Add(duration))
}
