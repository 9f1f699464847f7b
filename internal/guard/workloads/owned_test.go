package workloads

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"headroom.internal/headroom/internal/guard/guardtest"
)

func TestOwnedPodsFollowEvents(t *testing.T) {
	pod := func(name string, deleted *metav1.Time) *v1.Pod {
		return &v1.Pod{ObjectMeta: metav1.ObjectMeta{
			Namespace: guardtest.Tenant, Name: name, DeletionTimestamp: deleted, OwnerReferences: guardtest.ControlledBy("StatefulSet", "db"),
		}}
	}
	o := newOwnedPods()
	for _, name := range []string{"db-10", "db-1", "db-9", "db-2"} {
		o.OnAdd(pod(name, nil), false)
	}
	o.OnUpdate(pod("db-9", nil), pod("db-9", nil))
	o.OnUpdate(pod("db-1", nil), pod("db-1", &metav1.Time{}))
	o.OnDelete(cache.DeletedFinalStateUnknown{Obj: pod("db-2", nil)})
	var got []string
	for _, p := range o.of([]string{"StatefulSetdb", terminatingIn(guardtest.Tenant)}) {
		got = append(got, p.Name)
		o.OnDelete(p.Pod)
	}
	if diff := cmp.Diff([]string{"db-9", "db-10", "db-1"}, got); diff != "" || len(o.byOwner)+len(o.byName) > 0 {
		t.Errorf("%s\nleft over: %v", diff, o.byOwner)
	}
}
