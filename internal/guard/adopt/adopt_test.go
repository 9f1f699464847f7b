package adopt

import (
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/guard/guardtest"
	"headroom.internal/headroom/internal/guard/server"
	"headroom.internal/headroom/test/objects"
)

func newRig(t testing.TB, live bool, existing ...*v1.Pod) guardtest.Caller {
	pods := guardtest.Informer(&v1.Pod{})
	check := guardtest.Must(New(Config{
		Pods: pods, SchedulerName: func() string { return names.Scheduler }, SchedulerIsLive: func() bool { return live },
	}))
	for _, pod := range existing {
		if err := pods.GetIndexer().Add(pod); err != nil {
			t.Fatal(err)
		}
	}
	return guardtest.NewCaller(t, map[string]server.Reviewer{server.AdoptHook: check.Review})
}

func TestAdoption(t *testing.T) {
	for name, tc := range map[string]struct {
		scheduler, node string
		dead            bool
		want            string
	}{
		"the default scheduler's pod is taken": {scheduler: v1.DefaultSchedulerName, want: "^patched"},
		"another scheduler's pod is left":      {scheduler: "gang", want: "^passed"},
		"a pinned pod is left":                 {scheduler: v1.DefaultSchedulerName, node: "n1", want: "^passed"},
		"a dead scheduler gets nothing":        {scheduler: v1.DefaultSchedulerName, dead: true, want: "^warned: .*not running"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, !tc.dead)
			pod := objects.Pod("web", objects.Spec())
			pod.Spec.SchedulerName, pod.Spec.NodeName = tc.scheduler, tc.node
			r.Expect(server.AdoptHook, guardtest.Question(nil, pod), tc.want)
		})
	}
}

func TestAGroupIsNeverSplit(t *testing.T) {
	member := func(name, scheduler string) *v1.Pod {
		pod := objects.Pod(name, objects.Spec())
		pod.Namespace, pod.Spec.SchedulerName = guardtest.Tenant, scheduler
		pod.Spec.SchedulingGroup = &v1.PodSchedulingGroup{PodGroupName: new("gang")}
		return pod
	}
	ours, stock := member("a", names.Scheduler), member("b", v1.DefaultSchedulerName)
	foreign, leaving := ours.DeepCopy(), ours.DeepCopy()
	foreign.Namespace, leaving.DeletionTimestamp = "other", &metav1.Time{}
	const stays = "^warned: pod group gang stays"
	for name, tc := range map[string]struct {
		members []*v1.Pod
		dead    bool
		want    string
	}{
		"a new group is left whole":                       {want: stays},
		"so is one that began with the default scheduler": {members: []*v1.Pod{stock}, want: stays},
		"a member joins a group that is ours":             {members: []*v1.Pod{ours}, want: "^patched"},
		"even while the scheduler is down":                {members: []*v1.Pod{ours}, dead: true, want: "^patched"},
		"but not one that is split already":               {members: []*v1.Pod{ours, stock}, want: stays},
		"nor one that is being deleted":                   {members: []*v1.Pod{leaving}, want: stays},
		"nor another namespace's":                         {members: []*v1.Pod{foreign}, want: stays},
	} {
		t.Run(name, func(t *testing.T) {
			newRig(t, !tc.dead, tc.members...).Expect(server.AdoptHook, guardtest.Question(nil, member("new", v1.DefaultSchedulerName)), tc.want)
		})
	}
}
