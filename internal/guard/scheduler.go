package guard

import (
	"cmp"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"

	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/state/leader"
	configv1 "headroom.internal/headroom/pkg/apis/config/v1"
)

// scheduler is the one that adopted and handed-over pods go to, as its Lease describes it.
type scheduler struct {
	// leases holds at most that Lease.
	leases cache.Store
	// chosen is the profile that the user has named, if any.
	chosen string
}

// lease returns nil if there is none.
func (s scheduler) lease() *coordinationv1.Lease {
	if leases := s.leases.List(); len(leases) > 0 {
		return leases[0].(*coordinationv1.Lease)
	}
	return nil
}

// profiles are none for a scheduler that does not publish them.
func (s scheduler) profiles() []admission.Profile {
	return leader.Profiles(s.lease())
}

// name is the profile that gets the pods.
func (s scheduler) name() string {
	return cmp.Or(s.chosen, leader.Preferred(s.profiles()))
}

// isLive tells whether a pod given to that profile would be scheduled.
func (s scheduler) isLive() bool {
	profiles := s.profiles()
	_, served := admission.ProfileAmong(profiles, s.name())
	return leader.HeldByHeadroom(s.lease(), time.Now()) && (len(profiles) == 0 || served)
}

func (s scheduler) enforces(namespace *v1.Namespace) bool {
	return leader.Profile(s.lease(), s.name()).In(namespace).NodeAdmission == configv1.Enforce
}
