package integration

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/cli/source"
	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/model/message"
	"headroom.internal/headroom/internal/state/leader"
	"headroom.internal/headroom/pkg/plugins/nodeadmission"
	"headroom.internal/headroom/pkg/plugins/rejectionbackoff"
	"headroom.internal/headroom/test/cluster"
	"headroom.internal/headroom/test/embedded"
	"headroom.internal/headroom/test/harness"
	"headroom.internal/headroom/test/objects"
)

// TestEveryPartGivesTheSameAnswer puts random pods and nodes through Filter, the last look, the lessons, the guard
// and the kubectl plugin. Each reads the same API server in its own way, and only the scheduler is told the profile.
func TestEveryPartGivesTheSameAnswer(t *testing.T) {
	t.Parallel()
	const pluginConfig = "{name: NodeResourcesFit, args: {ignoredResources: [" + ignoredResource + "]}}, {name: RejectionBackoff, args: {initialBackoff: 1h}}"
	e := harness.Own(t, cluster.Options{NoControllers: true})
	e.Must(e.Cluster.InstallFactsCRD(e.Ctx))
	e.Create(&resourcev1.DeviceClass{ObjectMeta: metav1.ObjectMeta{Name: "gpu"}, Spec: resourcev1.DeviceClassSpec{ExtendedResourceName: new(backedResource)}},
		&resourcev1.ResourceSlice{ObjectMeta: metav1.ObjectMeta{Name: "gpu"}, Spec: resourcev1.ResourceSliceSpec{Driver: "example.com", AllNodes: new(true),
			Pool: resourcev1.ResourcePool{Name: "all", ResourceSliceCount: 1}, Devices: []resourcev1.Device{{Name: "gpu-0"}}}})
	maker := caseMaker{e, rand.New(rand.NewPCG(1, 10)), []string{"", highPriority(e, "high")}}
	var cases []agreementCase
	var scene source.Scene
	for i := range 250 {
		c := maker.make(fmt.Sprint("n", i))
		cases, scene.Pods = append(cases, c), append(scene.Pods, c.scheduled, c.pinned)
	}

	e.Scheduler(cluster.SchedulerOptions{Config: "profiles: [{pluginConfig: [" + pluginConfig + "]}]",
		Args: cluster.LongLease()})
	e.Eventually("the profile to be published", func() error {
		lease, err := e.Cluster.Client.CoordinationV1().Leases(metav1.NamespaceSystem).Get(e.Ctx, names.SchedulerLease, metav1.GetOptions{})
		if err == nil && leader.Profiles(lease) == nil {
			return errors.New("the Lease has none")
		}
		return err
	})
	e.Guard(cluster.GuardOptions{})
	e.Must(e.Cluster.BePatientWithGuard(e.Ctx))
	awaitGuardSees(e, cases[0].node, objects.Burstable("cpu=100"), "would reject")
	ctx := klog.NewContext(e.Ctx, klog.Logger{})
	scheduler, err := embedded.New(ctx, e.Cluster.Client, e.Cluster.Config, names.Scheduler, pluginConfig)
	e.Must(err)
	read, err := source.New(e.Cluster.Config, source.Options{})
	e.Must(err)
	kubectl := read.Simulate(ctx, scene)
	e.Must(read.Err())
	parts := entryPoints{e, scheduler}

	outcomes, wantLesson := map[string]int{}, map[string]bool{}
	var lastLooks sync.WaitGroup
	for _, c := range cases {
		scheduled, pinned := kubectl.Decide(ctx, c.scheduled, c.node), kubectl.Decide(ctx, c.pinned, c.node)
		outcomes[fmt.Sprint(scheduled.Outcome, " ", scheduled.First().Cause)]++
		if scheduled.Holds() != pinned.Holds() {
			outcomes["otherwise when pinned"]++
		}
		filter := parts.filter(c.scheduled, c.node)
		byStock := !filter.IsSuccess() && filter.Plugin() != nodeadmission.Name
		if r, _ := message.RefusalIn(filter); filter.IsSuccess() == scheduled.Holds() || !byStock && r != scheduled.Hardest() {
			t.Errorf("%s: Filter says %v, and the kubectl plugin %+v", c.node, filter, scheduled)
		}
		if held := parts.guardHolds(c.pinned); held != pinned.Holds() {
			t.Errorf("%s: the guard holds the pinned pod: %t; the kubectl plugin says %+v", c.node, held, pinned)
		}
		// The stock filters count a deferred resize, which a kubelet does not, and no later step sees a node that they refuse.
		if !byStock {
			wantLesson[c.node] = !scheduled.Proven()
		}
		// A last look that meets a wait takes some seconds, so they run side by side.
		lastLooks.Go(func() {
			if status := parts.lastLook(c.scheduled, c.node); !byStock && status.IsSkip() == scheduled.Holds() {
				t.Errorf("%s: the last look says %v, and the kubectl plugin %+v", c.node, status, scheduled)
			}
			handedOver := c.scheduled.DeepCopy()
			objects.HandOver(handedOver, c.node)
			// A scheduler makes the DRA claims that a pinned pod would lack.
			_, backed := handedOver.Spec.Containers[0].Resources.Limits[backedResource]
			if status := parts.lastLook(handedOver, c.node); !backed && status.IsSkip() == pinned.Holds() {
				t.Errorf("%s: the last look says %v of the handed-over pod, and the kubectl plugin %+v", c.node, status, pinned)
			}
		})
	}
	lastLooks.Wait()
	t.Log(outcomes)
	for _, outcome := range []string{"Admit ", "Refuse ", "Refuse Promised", "Refuse Shortage", "Refuse ZoneShortage", "Refuse Pressure",
		"Wait InFlight", "Wait Promised", "otherwise when pinned"} {
		if outcomes[outcome] == 0 {
			t.Errorf("no case ends in %q", outcome)
		}
	}
	parts.expectLessons(cases, wantLesson)
}

type entryPoints struct {
	*harness.Env
	scheduler *embedded.Scheduler
}

func (p entryPoints) nodeInfo(node string) fwk.NodeInfo {
	info, err := p.scheduler.SnapshotSharedLister().NodeInfos().Get(node)
	p.Must(err)
	return info
}

func (p entryPoints) filter(pod *v1.Pod, node string) *fwk.Status {
	cycle := framework.NewCycleState()
	if _, status, _ := p.scheduler.RunPreFilterPlugins(p.Ctx, cycle, pod); !status.IsSuccess() {
		return status
	}
	return p.scheduler.RunFilterPluginsWithNominatedPods(p.Ctx, cycle, pod, p.nodeInfo(node))
}

// lastLook takes the steps of Reserve and Bind, since either may be the one that looks, and then undoes them.
func (p entryPoints) lastLook(pod *v1.Pod, node string) *fwk.Status {
	plugin, cycle, assumed := p.scheduler.Plugin(nodeadmission.Name), framework.NewCycleState(), pod.DeepCopy()
	assumed.Spec.NodeName = node
	defer plugin.(fwk.ReservePlugin).Unreserve(p.Ctx, cycle, assumed, node)
	if status := plugin.(fwk.ReservePlugin).Reserve(p.Ctx, cycle, assumed, node); !status.IsSuccess() {
		return status
	}
	return plugin.(fwk.BindPlugin).Bind(p.Ctx, cycle, assumed, node)
}

func (p entryPoints) guardHolds(pinned *v1.Pod) bool {
	pod := asNew(pinned)
	err := p.TryCreate(pod, client.DryRunAll)
	if !apierrors.IsForbidden(err) {
		p.Must(err)
	}
	return err != nil || admission.PinnedTo(pod) != ""
}

func asNew(pod *v1.Pod) *v1.Pod {
	return &v1.Pod{ObjectMeta: metav1.ObjectMeta{Name: pod.Name, OwnerReferences: pod.OwnerReferences}, Spec: *pod.Spec.DeepCopy()}
}

// expectLessons has each pod rejected. That must teach a lesson unless the rejection was foreseen.
func (p entryPoints) expectLessons(cases []agreementCase, want map[string]bool) {
	// The last rejection is one that teaches, so that all have been taken in once its lesson shows.
	var asked []agreementCase
	for _, teaches := range []bool{false, true} {
		for _, c := range cases {
			if wanted, known := want[c.node]; known && wanted == teaches {
				pod := asNew(c.pinned)
				pod.OwnerReferences = nil
				p.Create(pod)
				pod.Status.Phase, pod.Status.Reason, pod.Status.Message = v1.PodFailed, "Mystery", "Pod was rejected: for no known reason"
				p.Must(p.Cluster.Objects.Status().Update(p.Ctx, pod))
				asked = append(asked, c)
			}
		}
	}
	plugin := p.scheduler.Plugin(rejectionbackoff.Name)
	p.Eventually("the lessons", func() (err error) {
		for _, c := range asked {
			cycle := framework.NewCycleState()
			plugin.(fwk.PreFilterPlugin).PreFilter(p.Ctx, cycle, c.scheduled, nil)
			if status := plugin.(fwk.FilterPlugin).Filter(p.Ctx, cycle, c.scheduled, p.nodeInfo(c.node)); status.IsSuccess() == want[c.node] {
				err = errors.Join(err, fmt.Errorf("%s: a lesson is expected: %t; Filter says %v", c.node, want[c.node], status))
			}
		}
		return err
	})
}
