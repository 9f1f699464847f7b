package guard

import (
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/state/leader"
)

func TestPodsGoToAProfileThatTheSchedulerHas(t *testing.T) {
	for name, tc := range map[string]struct {
		published    []string
		chosen, want string
		dead         bool
	}{
		"a scheduler that publishes nothing": {want: names.Scheduler},
		"and the flag":                       {chosen: "gpu", want: "gpu"},
		"the usual name comes first":         {published: []string{v1.DefaultSchedulerName, names.Scheduler}, want: names.Scheduler},
		"then the default scheduler's":       {published: []string{"gpu", v1.DefaultSchedulerName}, want: v1.DefaultSchedulerName},
		"a renamed profile is followed":      {published: []string{"gpu", "trial"}, want: "gpu"},
		"the flag chooses among several":     {published: []string{"gpu", "trial"}, chosen: "trial", want: "trial"},
		"a name that it lacks gets no pod":   {published: []string{"gpu"}, chosen: "typo", want: "typo", dead: true},
	} {
		lease := &coordinationv1.Lease{Spec: coordinationv1.LeaseSpec{
			HolderIdentity: new("host"), LeaseDurationSeconds: new(int32(3600)), RenewTime: new(metav1.NowMicro()),
		}}
		var profiles []admission.Profile
		for _, profile := range tc.published {
			profiles = append(profiles, admission.DefaultProfile(profile))
		}
		leader.SetProfiles(lease, profiles)
		s := scheduler{cache.NewStore(cache.MetaNamespaceKeyFunc), tc.chosen}
		if s.isLive() {
			t.Errorf("%s: live without a Lease", name)
		}
		if err := s.leases.Add(lease); err != nil {
			t.Fatal(err)
		}
		if s.name() != tc.want || s.isLive() == tc.dead {
			t.Errorf("%s: got %s, live %t", name, s.name(), s.isLive())
		}
	}
}

func TestOnlyOurSchedulerIsLive(t *testing.T) {
	const own, stock = names.SchedulerLease, names.StockSchedulerLease
	for name, tc := range map[string]struct {
		lease, publisher string
		heldFor          time.Duration
		live             bool
	}{
		"ours as the only scheduler":            {stock, "holder", 0, true},
		"the stock scheduler":                   {stock, "", time.Minute, false},
		"the stock scheduler after ours":        {stock, "former", time.Minute, false},
		"an earlier release on its own Lease":   {own, "", time.Minute, true},
		"and after a rollback to it":            {own, "former", time.Minute, true},
		"a new leader that is about to publish": {own, "former", 0, false},
	} {
		lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: tc.lease}, Spec: coordinationv1.LeaseSpec{
			HolderIdentity: &tc.publisher, LeaseDurationSeconds: new(int32(3600)), RenewTime: new(metav1.NowMicro()),
			AcquireTime: new(metav1.NewMicroTime(time.Now().Add(-tc.heldFor))),
		}}
		if tc.publisher != "" {
			leader.SetProfiles(lease, []admission.Profile{admission.DefaultProfile(names.Scheduler)})
		}
		lease.Spec.HolderIdentity = new("holder")
		s := scheduler{leases: cache.NewStore(cache.MetaNamespaceKeyFunc)}
		if err := s.leases.Add(lease); err != nil || s.isLive() != tc.live {
			t.Errorf("%s: live %t, error %v", name, s.isLive(), err)
		}
	}
}
