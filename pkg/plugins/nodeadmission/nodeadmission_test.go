package nodeadmission_test

import (
	"context"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	clienttesting "k8s.io/client-go/testing"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"headroom.internal/headroom/internal/model/admission"
	. "headroom.internal/headroom/pkg/plugins/internal/plugintest"
	"headroom.internal/headroom/pkg/plugins/nodeadmission"
	"headroom.internal/headroom/test/objects"
)

func foreign(pod *v1.Pod) { pod.Spec.SchedulerName = v1.DefaultSchedulerName }

func withVolume(source v1.VolumeSource) Edit {
	return func(pod *v1.Pod) { pod.Spec.Volumes = []v1.Volume{{Name: "data", VolumeSource: source}} }
}

func repelling(app string) Edit {
	return func(pod *v1.Pod) {
		pod.Spec.Affinity = &v1.Affinity{PodAntiAffinity: &v1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []v1.PodAffinityTerm{
			{TopologyKey: v1.LabelHostname, LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}},
		}}}
	}
}

func lastLook(r *Rig, pod *v1.Pod) *fwk.Status {
	return r.Plugin(nodeadmission.Name).(fwk.BindPlugin).Bind(r.Ctx, framework.NewCycleState(), pod, pod.Spec.NodeName)
}

func TestANomineeKeepsItsZone(t *testing.T) {
	// Only the first zone can hold the nominee, and the kubelet would put the small pod there.
	r := New(t, "", Node("n1", "cpu=14"), objects.ZonedFacts("n1", 8, 6), Pod("big", "cpu=7", Priority(1), NominatedTo("n1")))
	r.Expect(Pod("small", "cpu=2"), "promised to a pod of higher priority")
	r.Expect(Pod("shared", "cpu=1500m"), "on n1")
}

// Upstream deletes a preemptor's last victim after the others, whose replacements can come in between.
func TestANomineeKeepsItsZoneBeforeItsLastVictimIsDeleted(t *testing.T) {
	terminating := func(pod *v1.Pod) { pod.DeletionTimestamp = new(metav1.Now()) }
	r := New(t, "", Node("n1", "cpu=14"), objects.ZonedFacts("n1", 8, 6), Pod("big", "cpu=8", Priority(1), NominatedTo("n1")),
		Pod("last", "cpu=3", RunningOn("n1")), Pod("first", "cpu=1", RunningOn("n1"), terminating))
	r.Expect(Pod("replacement", "cpu=1"), "promised")
}

func TestAnotherSchedulersNomineeOfEqualPriorityKeepsItsRoom(t *testing.T) {
	r := New(t, "", Node("n1", "cpu=4"), Pod("theirs", "cpu=3", foreign, NominatedTo("n1")))
	r.Expect(Pod("equal", "cpu=2"), "promised to a pod of the same priority")
	if status := lastLook(r, Pod("equal", "cpu=2", SentTo("n1"))); !status.IsRejected() {
		t.Errorf("the last look says %v", status)
	}
	r.Expect(Pod("higher", "cpu=2", Priority(1)), "on n1")
	r.Expect(Pod("beside", "cpu=1"), "on n1")
}

func TestANomineesAntiAffinityKeepsItsVictimsReplacementAway(t *testing.T) {
	r := New(t, "", Node("n1", "cpu=4"), Pod("theirs", "cpu=1", foreign, Priority(1), NominatedTo("n1"), repelling("web")))
	r.Expect(Pod("web", "cpu=1"), "promised")
	r.Expect(Pod("db", "cpu=1"), "on n1")
}

func TestWhatTheStockFilterIgnoresIsIgnored(t *testing.T) {
	r := New(t, "{name: NodeResourcesFit, args: {ignoredResourceGroups: [example.com]}}", Node("n1", "cpu=4 example.com/licence=0 example.org/gpu=0"))
	if status := lastLook(r, Pod("ignored", "example.com/licence=1", SentTo("n1"))); !status.IsSkip() {
		t.Errorf("the last look says %v of an ignored resource", status)
	}
	if status := lastLook(r, Pod("counted", "example.org/gpu=1", SentTo("n1"))); !status.IsRejected() {
		t.Errorf("the last look says %v of a resource that is short", status)
	}
	r.Expect(Pod("pinned", "example.com/licence=1", HandedOver("n1")), "needs 1 example.com/licence")
}

func TestAHandedOverPodMeetsOnlyItsKubelet(t *testing.T) {
	pressed := Node("n2", "cpu=4")
	pressed.Status.Conditions = []v1.NodeCondition{{Type: v1.NodeMemoryPressure, Status: v1.ConditionTrue}}
	r := New(t, "", Node("n1", "cpu=4"), pressed, Pod("loner", "cpu=1", RunningOn("n1"), repelling("web")))
	r.Expect(Pod("web", "cpu=1", HandedOver("n1")), "on n1")
	r.Expect(Pod("web", "cpu=1", HandedOver("n1"), func(pod *v1.Pod) { pod.Annotations = nil }), "anti-affinity")
	r.Expect(Pod("web", "cpu=1", HandedOver("n1"), func(pod *v1.Pod) {
		pod.Spec.Affinity, pod.Spec.NodeSelector = nil, map[string]string{v1.LabelHostname: "n1"}
	}), "anti-affinity")
	r.Expect(Pod("critical", "cpu=4", HandedOver("n1"), Priority(2_000_001_000)), "on n1")
	r.Expect(Pod("large", "cpu=4", HandedOver("n1")), "needs 4 cpu; the most free is 3")

	bestEffort := func(tolerations ...v1.Toleration) *v1.Pod {
		return Pod("idle", "", HandedOver("n2"), func(pod *v1.Pod) {
			pod.Spec.Containers[0].Resources, pod.Status.QOSClass = v1.ResourceRequirements{}, v1.PodQOSBestEffort
			pod.Spec.Tolerations = append(tolerations, admission.HandOverToleration)
		})
	}
	r.Expect(bestEffort(), "MemoryPressure")
	r.Expect(bestEffort(admission.HandOverToleration), "on n2")
}

func TestAHandedOverPodRunsBesideADeferredResize(t *testing.T) {
	granted := objects.Guaranteed("cpu=1").Resources
	r := New(t, "", Node("n1", "cpu=4"), Pod("growing", "cpu=8", RunningOn("n1"), func(pod *v1.Pod) {
		pod.Status.Conditions = []v1.PodCondition{{Type: v1.PodResizePending, Reason: v1.PodReasonDeferred}}
		pod.Status.ContainerStatuses[0].AllocatedResources, pod.Status.ContainerStatuses[0].Resources = granted.Requests, &granted
	}))
	r.Expect(Pod("pinned", "cpu=3", HandedOver("n1")), "on n1")
}

func TestAHandedOverPodGoesWithItsNode(t *testing.T) {
	r := New(t, "{name: NodeAdmission, args: {mode: off}}", Node("n1", "cpu=1"), Node("n2", "cpu=1"), Pod("orphan", "cpu=2", HandedOver("n1")), Pod("waiting", "cpu=2", HandedOver("n2")))
	r.Must(r.Client.CoreV1().Nodes().Delete(r.Ctx, "n1", metav1.DeleteOptions{}))
	var bound []runtime.Object
	r.Must(wait.PollUntilContextTimeout(r.Ctx, time.Millisecond, wait.ForeverTestTimeout, true, func(context.Context) (bool, error) {
		for _, action := range r.Client.Actions() {
			if action.GetSubresource() == "binding" {
				bound = append(bound, action.(clienttesting.CreateAction).GetObject())
			}
		}
		return len(bound) > 0, nil
	}))
	if binding := bound[0].(*v1.Binding); len(bound) > 1 || binding.Name != "orphan" || binding.Target.Name != "n1" {
		t.Errorf("got %v", bound)
	}
}

func TestOnlyProofStopsABindAfterAVolumeWasMade(t *testing.T) {
	claimed := withVolume(v1.VolumeSource{PersistentVolumeClaim: &v1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}})
	ephemeral := withVolume(v1.VolumeSource{Ephemeral: &v1.EphemeralVolumeSource{}})
	replicated := func(pod *v1.Pod) {
		pod.OwnerReferences = []metav1.OwnerReference{{Kind: "ReplicaSet", Controller: new(true)}}
	}
	r := New(t, "", Node("promised", "cpu=4"), Pod("nominee", "cpu=3", foreign, Priority(1), NominatedTo("promised")),
		Node("full", "cpu=4"), Pod("resident", "cpu=3", RunningOn("full")))

	early := Pod("early", "cpu=2", claimed, SentTo("promised"))
	if status := r.Plugin(nodeadmission.Name).(fwk.ReservePlugin).Reserve(r.Ctx, framework.NewCycleState(), early, "promised"); !status.IsRejected() {
		t.Errorf("before the volume is made, Reserve says %v", status)
	}
	for _, test := range []struct {
		pod   *v1.Pod
		binds bool
	}{
		{Pod("unproven", "cpu=2", claimed, SentTo("promised")), true},
		{Pod("proven", "cpu=2", claimed, SentTo("full")), false},
		{Pod("bare", "cpu=2", ephemeral, SentTo("full")), false},
		{Pod("replaceable", "cpu=2", ephemeral, replicated, SentTo("full")), true},
	} {
		if status := lastLook(r, test.pod); status.IsSkip() != test.binds {
			t.Errorf("%s: the last look says %v", test.pod.Name, status)
		}
	}
}

func TestHintsWakeAPodOnlyForANodeThatHoldsIt(t *testing.T) {
	zoned, pod := Node("n1", "cpu=8"), Pod("wide", "cpu=5")
	r := New(t, "", zoned, objects.ZonedFacts("n1", 4, 4))
	r.Expect(pod, "in one NUMA zone")
	wakes := func(pod *v1.Pod) [3]bool {
		return [3]bool{
			r.Wakes(nodeadmission.Name, pod, fwk.Node, fwk.Add, nil),
			r.Wakes(nodeadmission.Name, pod, fwk.Node, fwk.UpdateNodeAllocatable, zoned),
			r.Wakes(nodeadmission.Name, pod, fwk.AssignedPod, fwk.Delete, Pod("other", "", RunningOn("n1"))),
		}
	}
	if got := wakes(pod); got != [3]bool{true, true, true} {
		t.Errorf("the held pod is woken by a new node, its node, a departure: %v", got)
	}
	if got := wakes(Pod("unheld", "")); got != [3]bool{true, false, false} {
		t.Errorf("another pod is woken by a new node, that node, a departure: %v", got)
	}
}
