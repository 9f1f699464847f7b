package rejectionbackoff_test

import (
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	. "headroom.internal/headroom/pkg/plugins/internal/plugintest"
	"headroom.internal/headroom/pkg/plugins/rejectionbackoff"
)

const (
	learnt = "rejected a pod like this"
	// forEver keeps a lesson from running out during a test.
	forEver = "{name: RejectionBackoff, args: {initialBackoff: 1h}}"
)

func otherTenant(pod *v1.Pod) { pod.Namespace = "other" }

// awaitRejections returns once the rejections so far have been taken in, which happens in their order.
func awaitRejections(r *Rig) {
	r.T.Helper()
	marker := Pod("marker", "cpu=1m", SentTo("n1"), func(pod *v1.Pod) {
		pod.Namespace, pod.Spec.NodeSelector = "marker", map[string]string{v1.LabelHostname: "n1"}
	})
	r.Reject(marker, "TopologyAffinityError", "marker")
	marker.Spec.NodeName = ""
	r.Eventually(marker, learnt)
}

func TestARejectionHoldsOnlyThatTenantsPodsOfTheSameShape(t *testing.T) {
	node, pod := Node("n1", "cpu=8"), Pod("next", "cpu=2")
	r := New(t, forEver, node)
	r.Reject(Pod("first", "cpu=2", SentTo("n1")), "TopologyAffinityError", "Resources cannot be allocated with Topology locality")
	r.Eventually(pod, learnt+" with TopologyAffinityError")
	r.Expect(Pod("smaller", "cpu=1"), "on n1")
	r.Expect(Pod("foreign", "cpu=2", otherTenant), "on n1")
	if !r.Wakes(rejectionbackoff.Name, pod, fwk.Node, fwk.UpdateNodeLabel, node) ||
		r.Wakes(rejectionbackoff.Name, Pod("smaller", "cpu=1"), fwk.Node, fwk.UpdateNodeLabel, node) {
		t.Error("a change to the node should wake the held pod alone")
	}
}

// A kubelet that has only just started reports a rejected pod's start time first, and the rejection later.
func TestARejectionThatIsReportedLateIsLearnt(t *testing.T) {
	first := Pod("first", "cpu=2", SentTo("n1"), func(pod *v1.Pod) { pod.Status.StartTime = new(metav1.Now()) })
	r := New(t, forEver, Node("n1", "cpu=8"), first)
	r.Remove(first)
	r.Reject(first, "TopologyAffinityError", "Resources cannot be allocated with Topology locality")
	r.Eventually(Pod("next", "cpu=2"), learnt)
}

func TestAPodEvictsNobodyWhileAnotherTriesANodeWithRoom(t *testing.T) {
	pod, probe := Pod("next", "cpu=2", Priority(1)), Pod("probe", "cpu=2", Priority(1), SentTo("n1"))
	resident := Pod("resident", "cpu=4", RunningOn("n1"))
	r := New(t, forEver, pod, Node("n1", "cpu=8"), resident, Node("n2", "cpu=2"), Pod("low", "cpu=2", RunningOn("n2")))
	r.Reject(Pod("first", "cpu=2", SentTo("n1")), "TopologyAffinityError", "Resources cannot be allocated with Topology locality")
	awaitRejections(r)
	r.Remove(resident)
	r.Eventually(Pod("harmless", "cpu=2"), "on n1")
	r.Must(r.Plugin(rejectionbackoff.Name).(fwk.ReservePlugin).Reserve(r.Ctx, framework.NewCycleState(), probe, "n1").AsError())
	if attempt := r.Expect(pod, learnt); attempt.Nomination != nil {
		t.Errorf("it is nominated to %q", *attempt.Nomination)
	}
}

func TestARejectionForAnIgnoredResourceIsLearnt(t *testing.T) {
	r := New(t, forEver+", {name: NodeResourcesFit, args: {ignoredResources: [example.com/licence]}}", Node("n1", "cpu=8 example.com/licence=0"))
	pod := Pod("next", "example.com/licence=1")
	r.Expect(pod, "on n1")
	r.Reject(Pod("first", "example.com/licence=1", SentTo("n1")), "OutOfexample.com/licence",
		"Node didn't have enough resource: example.com/licence, requested: 1, used: 0, capacity: 0")
	r.Eventually(pod, learnt)
}

func TestARejectionThatTheAPIExplainsDoesNotStopPreemption(t *testing.T) {
	for _, mode := range []string{"enforce", "off"} {
		urgent := Pod("urgent", "example.com/nic=1", Priority(1), otherTenant)
		r := New(t, forEver+", {name: NodeAdmission, args: {mode: "+mode+"}}", urgent,
			Node("n1", "cpu=8 example.com/nic=1"), Pod("holder", "example.com/nic=1", RunningOn("n1")))
		r.Reject(Pod("late", "example.com/nic=1", SentTo("n1")), "UnexpectedAdmissionError",
			"Allocate failed due to requested number of devices unavailable for example.com/nic. Requested: 1, Available: 0, which is unexpected")
		awaitRejections(r)
		if attempt := r.Try(urgent); attempt.Nomination == nil || *attempt.Nomination != "n1" {
			t.Errorf("with NodeAdmission %s: %s", mode, attempt.Message)
		}
	}
}

// The first pod is admitted and deleted before the API shows that it started. The second is rejected for its room.
func TestALessonEndsWithThePodThatCausedIt(t *testing.T) {
	const outOfCPU = "Node didn't have enough resource: cpu, requested: 6000, used: 6000, capacity: 8000"
	deleted := func(pod *v1.Pod) { pod.DeletionTimestamp = new(metav1.Now()) }
	for name, leavesFirst := range map[string]bool{"before the rejection is seen": true, "after it": false} {
		t.Run(name, func(t *testing.T) {
			// The API's larger figure keeps the model from foreseeing the rejection.
			first := Pod("first", "cpu=6", SentTo("n1"), deleted)
			r := New(t, forEver, Node("n1", "cpu=12"), first)
			if leavesFirst {
				r.Remove(first)
			}
			r.Reject(Pod("second", "cpu=6", SentTo("n1")), "OutOfcpu", outOfCPU)
			if awaitRejections(r); !leavesFirst {
				r.Remove(first)
			}
			r.Eventually(Pod("foreign", "cpu=6", otherTenant), "on n1")
		})
	}
}

// If the first member were the one probe, the second would be held, and the gang would never be bound.
func TestTheMembersOfAGangTryANodeTogether(t *testing.T) {
	resident := Pod("resident", "cpu=4", RunningOn("n1"))
	r := New(t, forEver, Node("n1", "cpu=8"), resident)
	r.Reject(Pod("first", "cpu=2", SentTo("n1")), "TopologyAffinityError", "Resources cannot be allocated with Topology locality")
	awaitRejections(r)
	r.Remove(resident)
	r.Eventually(Pod("outsider", "cpu=2"), "on n1")

	inGang := func(pod *v1.Pod) { pod.Spec.SchedulingGroup = &v1.PodSchedulingGroup{PodGroupName: new("train")} }
	reserve := func(cycle fwk.CycleState, name string) {
		r.Must(r.Plugin(rejectionbackoff.Name).(fwk.ReservePlugin).Reserve(r.Ctx, cycle, Pod(name, "cpu=2", inGang, SentTo("n1")), "n1").AsError())
	}
	trial := framework.NewCycleState()
	trial.SetPodGroupSchedulingCycle(framework.NewCycleState())
	reserve(trial, "train-0")
	r.Expect(Pod("train-1", "cpu=2", inGang), "on n1")
	reserve(framework.NewCycleState(), "train-0")
	reserve(framework.NewCycleState(), "train-1")
	r.Expect(Pod("outsider", "cpu=2"), learnt)
}
