package pinned

import (
	"testing"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/record"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/guard/guardtest"
	"headroom.internal/headroom/internal/guard/server"
	"headroom.internal/headroom/internal/state/nodes"
	"headroom.internal/headroom/internal/state/nodes/nodestest"
	"headroom.internal/headroom/internal/state/rejections"
)

// rig is the check with caches that the test fills. It has a node, edge, and a scheduler that runs.
type rig struct {
	*Check
	guardtest.Caller
	Pods, Nodes cache.SharedIndexInformer
	recorded    *record.FakeRecorder
}

func newRig(t testing.TB) *rig {
	r := &rig{recorded: &record.FakeRecorder{IncludeObject: true}, Pods: guardtest.Informer(&v1.Pod{}), Nodes: guardtest.Informer(&v1.Node{})}
	state := guardtest.Must(nodes.New(nodes.Sources{Pods: r.Pods, Nodes: r.Nodes, Reports: nodestest.NoReports}))
	r.Check = New(t.Context(), Config{
		State: state, Rejections: rejections.NewWatch(state),
		SchedulerName: func() string { return names.Scheduler }, SchedulerIsLive: func() bool { return true },
		SchedulerEnforces: func(string) bool { return true },
		Events:            r.recorded, WarnOnly: func(string) bool { return false },
	})
	r.Caller = guardtest.NewCaller(t, map[string]server.Reviewer{server.HandOverHook: r.HandOver, server.PodsHook: r.Review})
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
