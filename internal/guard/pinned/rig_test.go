package pinned

import (
	"testing"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/guard/guardtest"
	"headroom.internal/headroom/internal/guard/server"
	"headroom.internal/headroom/internal/model/admission"
)

// rig is the check with caches that the test fills. It has a node, edge, and a scheduler that runs.
type rig struct {
	*Check
	guardtest.Caller
}

func newRig(t testing.TB) *rig {
	check := guardtest.Must(New(Config{
		Pods: guardtest.Informer(&v1.Pod{}), Nodes: guardtest.Informer(&v1.Node{}),
		Knowledge:     func(string) admission.Knowledge { return admission.Knowledge{} },
		SchedulerName: names.Scheduler, SchedulerIsLive: func() bool { return true },
	}))
	r := &rig{check, guardtest.NewCaller(t, map[string]server.Reviewer{server.HandOverHook: check.HandOver, server.PodsHook: check.Review})}
	r.store(r.Nodes, guardtest.Node("edge", "cpu=4 memory=8Gi pods=110"))
	return r
}

func (r *rig) stopScheduler() { r.SchedulerIsLive = func() bool { return false } }

func (r *rig) store(informer cache.SharedIndexInformer, object runtime.Object) {
	if err := informer.GetIndexer().Add(object.DeepCopyObject()); err != nil {
		r.T.Fatal(err)
	}
}

func FuzzReview(f *testing.F) {
	r := newRig(f)
	f.Add(guardtest.Question(nil, pinned("cpu=5")))
	r.Fuzz(f, server.HandOverHook, server.PodsHook)
}

// BenchmarkReview answers for a pod of a burst on a full node.
func BenchmarkReview(b *testing.B) {
	r := newRig(b)
	for range 100 {
		r.store(r.Pods, pinned("cpu=40m"))
	}
	r.Measure(b, "pinned-burst", server.HandOverHook, guardtest.Question(nil, pinned("cpu=1")), "^patched")
}
