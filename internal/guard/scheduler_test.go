package guard

import (
	"testing"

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
