package integration

import (
	"fmt"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/model/message"
	"headroom.internal/headroom/test/cluster"
	"headroom.internal/headroom/test/objects"
)

// podCases are about single pods that wait, or that will not go.
func podCases() []remedyCase {
	return []remedyCase{
		following("a gate holds the pod", gateHoldsPod, answer.LiftGate),
		following("an autoscaler sees no need for a node", autoscalerIsBlind, answer.AddNode),
		following("another pod breaks up the room", roomIsBrokenUp, answer.MovePods),
		following("a bare pod was rejected", barePodWasRejected, answer.CreateAgain),
		following("a driver fails", driverFails, answer.LeaveFailingDriver),
		following("a resize gets its room", resizeGetsRoom, answer.FreeRoomForResize),
		following("a resize is taken back", resizeIsTakenBack, answer.TakeResizeBack),
		following("a lost node returns", lostNodeReturns, answer.BringNodeBack),
		following("a lost node is out of service", lostNodeIsOutOfService, answer.MarkOutOfService),
		following("a runtime works again", runtimeWorksAgain, answer.MendNode),
		following("a pod is forced out", podIsForcedOut, answer.ForceDelete),
		following("a finalizer's controller returns", finalizerIsRun, answer.RunFinalizer),
		following("a finalizer's controller is gone", finalizerIsRemoved, answer.RemoveFinalizer),
		{"a driver is mended", []remedyID{idOf(message.MendDriver)}, driverIsMended},
		{"a namespace is over its quota", []remedyID{idOf(message.RaiseQuota)}, namespaceIsOverQuota},
	}
}

func gateHoldsPod(f *follower) {
	spec := f.anywhere()
	spec.SchedulingGates = []v1.PodSchedulingGate{{Name: "example.com/queue"}}
	f.Create(objects.Pod("app", spec))
	f.told("app", answer.Gated, answer.LiftGate)
	ungate(f.Env, "app")
	f.recovers("app", 1)
}

func autoscalerIsBlind(f *follower) {
	f.Agent(f.Node(hiding()), cluster.AgentOptions{})
	f.Create(objects.Deployment("app", 1, f.Spec(objects.Burstable("cpu=6"))))
	f.told(theApp, answer.Unschedulable, answer.AddNode)
	f.Node(cluster.NodeOptions{})
	f.recovers(theApp, 1)
}

func roomIsBrokenUp(f *follower) {
	f.Node(cluster.NodeOptions{})
	f.Create(objects.Deployment("small", 1, f.Spec(objects.Burstable("cpu=6"))))
	f.waitReady("small", 1)
	other := f.Node(cluster.NodeOptions{})
	f.Resident("bare", other, objects.Burstable("cpu=6"))
	f.Create(objects.Pod("app", f.Spec(objects.Burstable("cpu=12"))))
	for _, advice := range f.told("app", answer.Unschedulable, answer.MovePods).Next {
		if strings.HasPrefix(advice.Text, "Wait until") {
			f.WaitPods("small", 1, "placed anew", func(pod *v1.Pod) bool { return pod.Spec.NodeName == other.Name })
		}
		f.execute(advice.Command)
	}
	f.recovers("app", 1)
}

func barePodWasRejected(f *follower) {
	f.withoutGuard()
	spec := f.Spec(objects.Burstable("cpu=20"))
	spec.NodeName = f.Node(cluster.NodeOptions{}).Name
	f.Create(objects.Pod("app", spec))
	f.told("app", answer.Rejected, answer.CreateAgain)
	f.createAgain(objects.Pod("app", f.Spec()))
	f.recovers("app", 1)
}

func (f *follower) createAgain(pod *v1.Pod) {
	f.T.Helper()
	pod.Namespace = f.Namespace
	f.Must(client.IgnoreNotFound(f.Cluster.Objects.Delete(f.Ctx, pod)))
	f.WaitGone(pod.Name)
	f.Create(pod)
}

// claiming gives a pod one device of the class.
func (f *follower) claiming(class string, spec *v1.PodSpec) {
	template := &resourcev1.ResourceClaimTemplate{ObjectMeta: metav1.ObjectMeta{Name: "device"}}
	template.Spec.Spec.Devices.Requests = []resourcev1.DeviceRequest{{Name: "device", Exactly: &resourcev1.ExactDeviceRequest{DeviceClassName: class}}}
	f.Create(template)
	spec.ResourceClaims = []v1.PodResourceClaim{{Name: "device", ResourceClaimTemplateName: &template.Name}}
}

func driverFails(f *follower) {
	class, nodes, drivers := draNodes(f.Env, 2)
	drivers[0].Broken.Store(true)
	spec := f.Spec()
	spec.Affinity = objects.Prefer(nodes[0].Name)
	f.claiming(class, &spec)
	f.Create(objects.Deployment("app", 1, spec))
	f.obeys(theApp, answer.DevicesNotPrepared, answer.LeaveFailingDriver)
	f.recovers(theApp, 1)
}

func driverIsMended(f *follower) {
	class, _, drivers := draNodes(f.Env, 1)
	drivers[0].Broken.Store(true)
	first := claimant(f.Env, "first", class, f.Spec())
	f.Create(first)
	f.told("first", answer.DevicesNotPrepared)
	f.CreateHeld(claimant(f.Env, "app", class, f.Spec()))
	f.helped("app", idOf(message.MendDriver), string(message.MendDriver), "")
	drivers[0].Broken.Store(false)
	f.Update(first, func() { first.Labels["again"] = "now" }) // This spares the wait for its kubelet's next try.
	f.recovers("app", 1)
}

func namespaceIsOverQuota(f *follower) {
	quota := overQuota(f.Env, f.anywhere(objects.Guaranteed("cpu=1")))
	ungate(f.Env, "a", "b")
	f.WaitRunning("", 2)
	ungate(f.Env, "c")
	f.helped("c", idOf(message.RaiseQuota), fmt.Sprintf(string(message.RaiseQuota), "3"), "")
	f.Update(quota, func() { quota.Spec.Hard = objects.Resources("limits.cpu=3") })
	f.recovers("c", 1)
}

// resizing has the pod "app" wait for room that the pod which it returns holds.
func (f *follower) resizing() *v1.Pod {
	node := f.Node(cluster.NodeOptions{})
	other := f.Resident("other", node, objects.Burstable("cpu=10"))
	f.Resident("app", node, objects.Burstable("cpu=2"))
	f.Kubectl("patch", "pod/app", "--subresource=resize", "-p", `{"spec":{"containers":[{"name":"app","resources":{"requests":{"cpu":"9"}}}]}}`)
	return other
}

func resizeGetsRoom(f *follower) {
	other := f.resizing()
	f.obeys("app", answer.ResizeStuck, answer.FreeRoomForResize)
	f.Delete(other)
	f.recovers("app", 1)
}

func resizeIsTakenBack(f *follower) {
	f.resizing()
	f.editing = `s/cpu: "9"/cpu: "2"/`
	f.obeys("app", answer.ResizeStuck, answer.TakeResizeBack)
	f.recovers("app", 1)
}

// database runs the only pod of a StatefulSet on a node of its own.
func (f *follower) database() (*cluster.Node, *v1.Pod) {
	node := f.Node(cluster.NodeOptions{})
	f.Create(objects.StatefulSet("db", 1, f.Spec()))
	return node, f.waitReady("db", 1)[0]
}

// overdue deletes the pod, and moves the plugin's clock past its deadline.
func (f *follower) overdue(pod *v1.Pod) {
	f.Delete(pod)
	f.later = time.Minute
}

// replaced waits until the StatefulSet has a new pod.
func (f *follower) replaced(old *v1.Pod) {
	f.T.Helper()
	f.recovers(theDB, 1)
	cliExpect(f.cliUser, "the old pod is still there", slices.ContainsFunc(f.Pods("db"), func(pod *v1.Pod) bool { return pod.UID == old.UID }), false)
}

func lostNodeReturns(f *follower) {
	node, pod := f.database()
	f.Must(node.Lose(f.Ctx))
	f.overdue(pod)
	f.told(theDB, answer.Stuck, answer.BringNodeBack)
	f.Must(node.Kubelet.Start(f.Ctx))
	f.replaced(pod)
}

func lostNodeIsOutOfService(f *follower) {
	node, pod := f.database()
	f.Must(node.Lose(f.Ctx))
	f.Node(cluster.NodeOptions{})
	f.overdue(pod)
	f.obeys(theDB, answer.Stuck, answer.MarkOutOfService)
	f.replaced(pod)
}

func runtimeWorksAgain(f *follower) {
	node, pod := f.database()
	mend := node.DelayStop(pod)
	f.overdue(pod)
	f.told(theDB, answer.Stuck, answer.MendNode)
	mend()
	f.replaced(pod)
}

func podIsForcedOut(f *follower) {
	node, pod := f.database()
	f.Node(cluster.NodeOptions{})
	f.Kubectl("cordon", node.Name)
	node.Kubelet.Kill()
	f.overdue(pod)
	f.obeys(theDB, answer.Stuck, answer.ForceDelete)
	f.replaced(pod)
}

func (f *follower) finalizing() *v1.Pod {
	f.Create(objects.StatefulSet("db", 1, f.anywhere()))
	pod := f.waitReady("db", 1)[0]
	f.Update(pod, func() { pod.Finalizers = []string{"example.com/backup"} })
	f.overdue(pod)
	f.WaitPods("db", 1, "signed off by its kubelet", func(pod *v1.Pod) bool { return *pod.DeletionGracePeriodSeconds == 0 })
	return pod
}

func finalizerIsRun(f *follower) {
	pod := f.finalizing()
	f.told(theDB, answer.Stuck, answer.RunFinalizer)
	f.Update(pod, func() { pod.Finalizers = nil }) // This is the controller's part.
	f.replaced(pod)
}

func finalizerIsRemoved(f *follower) {
	pod := f.finalizing()
	f.obeys(theDB, answer.Stuck, answer.RemoveFinalizer)
	f.replaced(pod)
}
