package cli

import (
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/pkg/apis/nodefacts/v1alpha1"
	"headroom.internal/headroom/test/apistub"
	"headroom.internal/headroom/test/objects"
)

func neverSays(t *testing.T, kubeconfig, command string, phrases ...string) {
	t.Helper()
	stdout, _, _ := run(t, kubeconfig, strings.Fields(command)...)
	for _, phrase := range phrases {
		if strings.Contains(stdout, phrase) {
			t.Errorf("%s says %q:\n%s", command, phrase, stdout)
		}
	}
}

func TestNoRoomIsOfferedToAPodLargerThanAnyZone(t *testing.T) {
	// With 12 CPUs, the stock filter refuses the node for its total before the zones are looked at.
	for _, cpus := range []string{"9", "12"} {
		c := newBrokenUp()
		c.held = apistub.Held(ours("held", "cpu="+cpus), "no")
		kubeconfig := c.serve(t)
		says(t, kubeconfig, "why held", "needs "+cpus+" exclusive CPUs in one NUMA zone", "no zone there has more than 8", "larger zones")
		neverSays(t, kubeconfig, "why held", "free that much", "add it by hand", "See what is free")
	}
}

func TestANodeWithALargeEnoughZoneIsTheOneNamed(t *testing.T) {
	c := newBrokenUp()
	c.held, c.b = apistub.Held(ours("held", "cpu=9"), "no"), apistub.Node("b", "cpu=16")
	facts, bare := objects.ZonedFacts("b", 10, 6), apistub.Running(ours("bare", "cpu=6"), "b")
	objects.Pin(facts, bare, "0-5")
	c.more = append(c.more, facts, bare, objects.AgentLease("b"))
	says(t, c.serve(t), "why held", "of b", "free that much in a zone")
}

func TestEveryShortageInTheZonesIsReported(t *testing.T) {
	const nic = "example.com/nic"
	c := newBrokenUp()
	c.a, c.held = apistub.Node("a", "cpu=16 "+nic+"=2"), apistub.Held(ours("held", "cpu=7 "+nic+"=2"), "no")
	c.facts.Spec.Devices = []v1alpha1.DevicePool{{Resource: nic, Groups: []v1alpha1.DeviceGroup{{Zones: []int32{0}, Healthy: 1}, {Zones: []int32{1}, Healthy: 1}}}}
	kubeconfig := c.serve(t)
	says(t, kubeconfig, "why held", "needs 7 exclusive CPUs in one NUMA zone")
	says(t, kubeconfig, "why held", "needs 2 "+nic+" in one NUMA zone", "no zone there has more than 1")
	neverSays(t, kubeconfig, "why held", "more than 8")
}

func TestAPodHeldForPromisedRoomIsToldSo(t *testing.T) {
	for _, scheduler := range []string{names.Scheduler, v1.DefaultSchedulerName} {
		nominee := ours("nominee", "cpu=3")
		nominee.Spec.SchedulerName, nominee.Spec.Priority, nominee.Status.NominatedNodeName = scheduler, new(int32(10)), "a"
		kubeconfig := apistub.New(t, apistub.Node("a", "cpu=4"), nominee, apistub.Held(ours("held", "cpu=2"), "no")).Kubeconfig()
		says(t, kubeconfig, "why held", "the room on a is promised to")
		neverSays(t, kubeconfig, "why held", "fits on", "the most free is 4")
	}
}

// The pod fits beside the nominee only if the kubelet admits the nominee first.
func TestAPodThatMustNotOvertakeANomineeIsToldSo(t *testing.T) {
	nominee := ours("nominee", "cpu=4")
	nominee.Spec.Priority, nominee.Status.NominatedNodeName = new(int32(10)), "a"
	server := apistub.New(t, apistub.Node("a", "cpu=7"), objects.ZonedFacts("a", 4, 3), objects.AgentLease("a"), nominee, apistub.Held(ours("held", "cpu=2"), "no"))
	says(t, server.Kubeconfig(), "why held", "has to wait", "the room on a is promised to")
}

func TestWhyNamesTheClaimThatAPodWaitsFor(t *testing.T) {
	mounts := func(pod *v1.Pod) {
		pod.Spec.Volumes = []v1.Volume{{Name: "v", VolumeSource: v1.VolumeSource{PersistentVolumeClaim: &v1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}}}
	}
	uses := func(pod *v1.Pod) {
		pod.Spec.ResourceClaims = []v1.PodResourceClaim{{Name: "c", ResourceClaimName: new("gpus")}}
	}
	unbound := &v1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Name: "data"}, Spec: v1.PersistentVolumeClaimSpec{StorageClassName: new("fast")}}
	devices := &resourcev1.ResourceClaim{ObjectMeta: metav1.ObjectMeta{Name: "gpus"}, Spec: resourcev1.ResourceClaimSpec{Devices: resourcev1.DeviceClaim{
		Requests: []resourcev1.DeviceRequest{{Name: "gpu", Exactly: &resourcev1.ExactDeviceRequest{DeviceClassName: "gpu", Count: 1,
			AllocationMode: resourcev1.DeviceAllocationModeExactCount}}}}}}
	class := &resourcev1.DeviceClass{ObjectMeta: metav1.ObjectMeta{Name: "gpu"}}
	for want, tc := range map[string]struct {
		change  func(*v1.Pod)
		objects []runtime.Object
	}{
		"volume claim data, of the class fast, has no volume": {mounts, []runtime.Object{unbound}},
		"volume claim data does not exist":                    {mounts, nil},
		"device claim gpus has no devices":                    {uses, []runtime.Object{devices, class}},
		"device claim gpus does not exist":                    {uses, nil},
	} {
		held := apistub.Held(ours("held", "cpu=1"), "no")
		tc.change(held)
		says(t, apistub.New(t, append(tc.objects, held, apistub.Node("a", "cpu=4"))...).Kubeconfig(), "why held", want, "Next:")
	}
}

func TestWhyPutsTheCauseAndTheRemedyFirst(t *testing.T) {
	node := apistub.Node("a", "cpu=4")
	node.Spec.Taints = []v1.Taint{{Key: "gpu", Effect: v1.TaintEffectNoSchedule}}
	says(t, apistub.New(t, node, apistub.Held(ours("held", "cpu=1"), "no")).Kubeconfig(), "why held",
		"untolerated taint gpu", "What would help", "Next:", "Node by node:", "Evidence:")
}

func TestAStalledUpdateIsNotCountedAsSixOfSix(t *testing.T) {
	d := objects.Deployment("web", 6, objects.Spec(objects.Burstable("cpu=1")))
	d.Namespace = apistub.Namespace
	all := apistub.Deployed(d, func(pod *v1.Pod) { apistub.Running(pod, "a") })
	d.Status.UpdatedReplicas = 0
	d.Status.Conditions = []appsv1.DeploymentCondition{{Type: appsv1.DeploymentReplicaFailure, Status: v1.ConditionTrue, Message: "refused"}}
	kubeconfig := apistub.New(t, append(all, apistub.Node("a", "cpu=8"))...).Kubeconfig()
	says(t, kubeconfig, "why deployment/web", "is not healthy, though its 6 pods are ready or finished", "cannot go on")
}

// resizing has been granted 1 CPU, and asks for 5.
func resizing(reason string) *v1.Pod {
	pod := apistub.Running(ours("db", "cpu=5"), "a")
	granted := objects.Guaranteed("cpu=1").Resources
	granted.Requests = granted.Limits
	pod.Status.ContainerStatuses = []v1.ContainerStatus{{Name: pod.Spec.Containers[0].Name, AllocatedResources: granted.Limits, Resources: &granted}}
	pod.Status.Conditions = append(pod.Status.Conditions, v1.PodCondition{Type: v1.PodResizePending, Status: v1.ConditionTrue, Reason: reason,
		Message: "Node didn't have enough resource: cpu", LastTransitionTime: pod.CreationTimestamp})
	return pod
}

func TestAPodStuckInAResizeIsNotHealthy(t *testing.T) {
	for _, reason := range []string{v1.PodReasonDeferred, v1.PodReasonInfeasible} {
		kubeconfig := apistub.New(t, resizing(reason), apistub.Running(ours("other", "cpu=4"), "a"), apistub.Node("a", "cpu=8")).Kubeconfig()
		says(t, kubeconfig, "nodes", "cpu 8 5 3")
		says(t, kubeconfig, "why db", "is not healthy", "ResizeStuck", "5 cpu in place of 1", "Node didn't have enough")
		says(t, kubeconfig, "", "pod/db", "stuck in a resize")
	}
}

func TestNodesExplainsWhatItsFiguresHide(t *testing.T) {
	says(t, apistub.New(t, resizing(v1.PodReasonDeferred), apistub.Running(ours("other", "cpu=4"), "a"), apistub.Node("a", "cpu=8")).Kubeconfig(),
		"nodes", "cpu 8 5 3", "On a, team/db waits for a resize", "4 cpu more")
	says(t, apistub.New(t, apistub.Running(ours("web", "cpu=5"), "a"), apistub.Node("a", "cpu=4")).Kubeconfig(),
		"nodes", "125%", "On a, pods request more cpu than the node has")
}

func TestHugepagesThatTheHostHasTakenAreNotFree(t *testing.T) {
	const gi = 1 << 30
	facts := objects.ZonedFacts("a", 4, 4)
	facts.Spec.Kubelet.MemoryManagerPolicy = "Static"
	for z, taken := range []int64{3 * gi, 2 * gi} {
		facts.Spec.Zones[z].Memory = []v1alpha1.ZoneMemory{
			{Resource: "hugepages-1Gi", Total: 4 * gi, Allocatable: 4 * gi, TakenByHost: taken}, {Resource: "memory", Total: gi, Allocatable: gi},
		}
	}
	says(t, apistub.New(t, apistub.Node("a", "cpu=8 hugepages-1Gi=8Gi"), facts, objects.AgentLease("a")).Kubeconfig(),
		"nodes --zones", "hugepages-1Gi 8Gi 0 3Gi", "zone 0 4Gi 0 1Gi", "zone 1 4Gi 0 2Gi", "the host uses 5Gi of hugepages-1Gi")
}
