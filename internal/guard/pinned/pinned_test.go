package pinned

import (
	"encoding/json"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	admissionv1 "k8s.io/api/admission/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/guard/guardtest"
	"headroom.internal/headroom/internal/guard/server"
	"headroom.internal/headroom/test/objects"
)

var serial atomic.Int64

func pinned(resources string, edits ...func(*v1.Pod)) *v1.Pod {
	pod := objects.Pod(fmt.Sprint("pod-", serial.Add(1)), objects.Spec(objects.Guaranteed(resources)))
	pod.Namespace, pod.UID, pod.OwnerReferences, pod.Spec.NodeName = guardtest.Tenant, types.UID(pod.Name), guardtest.ControlledBy("ReplicaSet", "web"), "edge"
	for _, edit := range edits {
		edit(pod)
	}
	return pod
}

func TestPinnedPod(t *testing.T) {
	const rejected = `the kubelet of edge would reject this pod \(OutOfcpu\): needs 5 cpu`
	bare := func(pod *v1.Pod) { pod.OwnerReferences = nil }
	for name, tc := range map[string]struct {
		prepare            func(*rig)
		pod                *v1.Pod
		mutates, validates string
	}{
		"one that fits is untouched":   {pod: pinned("cpu=4"), mutates: "^passed", validates: "^passed"},
		"one that does not is handed":  {pod: pinned("cpu=5"), mutates: "^patched: " + rejected, validates: "^refused"},
		"a bare one gets a warning":    {pod: pinned("cpu=5", bare), mutates: "^passed", validates: "^warned: " + rejected},
		"warn mode changes nothing":    {prepare: func(r *rig) { r.WarnOnly = func(string) bool { return true } }, pod: pinned("cpu=5"), mutates: "^passed", validates: "^warned: " + rejected},
		"an unlisted resource is told": {pod: pinned("example.com/nic=1"), mutates: "^passed", validates: "^warned: .*example.com/nic.*without it"},
		"one that its runtime cannot start is told": {
			prepare: func(r *rig) {
				node := guardtest.Node("edge", "cpu=4 memory=8Gi pods=110")
				node.Status.RuntimeHandlers = []v1.NodeRuntimeHandler{{Features: &v1.NodeRuntimeHandlerFeatures{UserNamespaces: new(false)}}}
				r.store(r.Nodes, node)
			},
			pod:     pinned("cpu=1", func(pod *v1.Pod) { pod.Spec.HostUsers = new(false) }),
			mutates: "^passed", validates: "^warned: .*never start it: sets hostUsers to false",
		},
		"with no scheduler it is refused": {
			prepare: func(r *rig) { r.stopScheduler() }, pod: pinned("cpu=5"),
			mutates: "^passed", validates: "^refused: " + rejected + ".*headroom is not running",
		},
		"and where a scheduler would never place it": {
			pod: pinned("cpu=5 example.com/nic=1"), mutates: "^passed", validates: "^refused: .*would wait for example.com/nic",
		},
		"pod-level limits count before their defaults": {
			pod: pinned("", func(pod *v1.Pod) {
				pod.Spec.Containers[0].Resources = v1.ResourceRequirements{}
				pod.Spec.Resources = &v1.ResourceRequirements{Limits: objects.Resources("cpu=5")}
			}), mutates: "^patched",
		},
		"a member of a gang is not split from it": {
			pod:     pinned("cpu=5", func(pod *v1.Pod) { pod.Spec.SchedulingGroup = &v1.PodSchedulingGroup{PodGroupName: new("gang")} }),
			mutates: "^passed", validates: "^refused: .*pod group",
		},
		"a BestEffort one is not handed to a scheduler that would ignore memory pressure": {
			prepare: func(r *rig) {
				node := guardtest.Node("edge", "cpu=4 memory=8Gi pods=110")
				node.Status.Conditions = []v1.NodeCondition{{Type: v1.NodeMemoryPressure, Status: v1.ConditionTrue}}
				r.store(r.Nodes, node)
				r.SchedulerEnforces = func(string) bool { return false }
			},
			pod:     pinned("", func(pod *v1.Pod) { pod.Spec.Containers[0].Resources = v1.ResourceRequirements{} }),
			mutates: "^passed", validates: "^refused: .*MemoryPressure.*does not enforce",
		},
		"a mirror is never touched": {
			pod:     pinned("cpu=5", func(pod *v1.Pod) { pod.Annotations = map[string]string{v1.MirrorPodAnnotationKey: "x"} }),
			mutates: "^passed", validates: "^passed",
		},
		"nor is a pod for an unknown node": {
			pod: pinned("cpu=5", func(pod *v1.Pod) { pod.Spec.NodeName = "future" }), mutates: "^passed", validates: "^passed",
		},
		"nor a critical one that its kubelet makes room for": {
			prepare: func(r *rig) { r.store(r.Pods, pinned("cpu=3")) },
			pod:     pinned("cpu=3", func(pod *v1.Pod) { pod.Spec.Priority = new(int32(2000001000)) }), mutates: "^passed", validates: "^passed",
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			if tc.prepare != nil {
				tc.prepare(r)
			}
			r.Expect(server.HandOverHook, guardtest.Question(nil, tc.pod), tc.mutates)
			r.Expect(server.PodsHook, guardtest.Question(nil, tc.pod), tc.validates)
		})
	}
}

// Of 4 CPUs a victim holds 2, and the nominee needs 3.
func TestPinnedPodMakesWayForANominee(t *testing.T) {
	const promised = "the room on edge is promised to a pod of higher priority"
	important := func(pod *v1.Pod) { pod.Spec.Priority = new(int32(1)) }
	for name, tc := range map[string]struct {
		pod                *v1.Pod
		schedulerDown      bool
		mutates, validates string
	}{
		"one in its way waits":           {pod: pinned("cpu=2"), mutates: "^patched: " + promised, validates: "^refused: " + promised},
		"one that fits beside it runs":   {pod: pinned("cpu=1"), mutates: "^passed", validates: "^passed"},
		"one of equal priority waits":    {pod: pinned("cpu=2", important), mutates: "^patched: .*of the same priority", validates: "^refused"},
		"one of higher priority runs":    {pod: pinned("cpu=2", func(pod *v1.Pod) { pod.Spec.Priority = new(int32(2)) }), mutates: "^passed", validates: "^passed"},
		"and a bare one":                 {pod: pinned("cpu=2", func(pod *v1.Pod) { pod.OwnerReferences = nil }), mutates: "^passed", validates: "^passed"},
		"and one that could not be held": {pod: pinned("cpu=2"), schedulerDown: true, mutates: "^passed", validates: "^passed"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			if tc.schedulerDown {
				r.stopScheduler()
			}
			r.store(r.Pods, pinned("cpu=2", func(pod *v1.Pod) {
				pod.DeletionTimestamp = new(metav1.Now())
				pod.Status.Conditions = []v1.PodCondition{{Type: v1.DisruptionTarget, Status: v1.ConditionTrue, Reason: v1.PodReasonPreemptionByScheduler}}
			}))
			r.store(r.Pods, pinned("cpu=3", important, func(pod *v1.Pod) { pod.Spec.NodeName, pod.Status.NominatedNodeName = "", "edge" }))
			r.Expect(server.HandOverHook, guardtest.Question(nil, tc.pod), tc.mutates)
			r.Expect(server.PodsHook, guardtest.Question(nil, tc.pod), tc.validates)
		})
	}
}

func TestBurstGetsOnlyTheRoomThereIs(t *testing.T) {
	r := newRig(t)
	r.Expect(server.PodsHook, guardtest.Question(nil, pinned("cpu=4"), guardtest.DryRun), "^passed")
	var allowed atomic.Int32
	var burst sync.WaitGroup
	for range 20 {
		burst.Go(func() {
			if r.Ask(server.PodsHook, guardtest.Question(nil, pinned("cpu=1"))).Allowed {
				allowed.Add(1)
			}
		})
	}
	burst.Wait()
	if allowed.Load() != 4 {
		t.Errorf("%d pods of 1 CPU were let onto a node of 4", allowed.Load())
	}
}

// If the second pod were stored first, the scheduler would bind it, and the kubelet would reject one of the two.
func TestNoPodIsHandedOverAheadOfThePodThatTookItsRoom(t *testing.T) {
	for name, settle := range map[string]struct {
		happens func(r *rig, first *v1.Pod)
		want    string
	}{
		"the first is stored":   {func(r *rig, first *v1.Pod) { r.store(r.Pods, first); r.State.Release(first.UID) }, "^patched"},
		"the first never comes": {func(*rig, *v1.Pod) {}, "^patched"},
		"the first has ended":   {func(r *rig, first *v1.Pod) { r.State.Release(first.UID) }, "^passed"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r, first, start := newRig(t), pinned("cpu=3"), time.Now()
				r.Expect(server.PodsHook, guardtest.Question(nil, first), "^passed")
				r.Expect(server.HandOverHook, guardtest.Question(nil, pinned("cpu=1")), "^passed")
				r.Expect(server.HandOverHook, guardtest.Question(nil, pinned("cpu=3"), guardtest.DryRun), "^patched")
				if waited := time.Since(start); waited > 0 {
					t.Errorf("a pod that fits, or a dry run, waited for %s", waited)
				}

				answered := make(chan struct{})
				go func() {
					defer close(answered)
					r.Expect(server.HandOverHook, guardtest.Question(nil, pinned("cpu=3")), settle.want)
				}()
				select {
				case <-answered:
					t.Fatal("the second pod did not wait for the first")
				case <-time.After(storePatience / 2):
				}
				settle.happens(r, first)
				<-answered
				if waited := time.Since(start); waited > storePatience {
					t.Errorf("the second pod waited for %s", waited)
				}
			})
		})
	}
}

func TestEachAnswerCountsAResidentAtItsPresentSize(t *testing.T) {
	r := newRig(t)
	resident := pinned("")
	for _, step := range []struct{ size, want string }{{"cpu=1", "^passed"}, {"cpu=3", "^patched"}, {"cpu=2", "^passed"}} {
		resident.Spec.Containers[0] = objects.Guaranteed(step.size)
		r.store(r.Pods, resident)
		r.Expect(server.HandOverHook, guardtest.Question(nil, pinned("cpu=2")), step.want)
	}
}

func TestARejectionHoldsTheNextPodLikeIt(t *testing.T) {
	const learnt = "The kubelet of edge rejected a pod like this with UnexpectedAdmissionError"
	r := newRig(t)
	r.store(r.Nodes, guardtest.Node("edge", "cpu=4 memory=8Gi pods=110 example.com/nic=2"))
	r.Rejections.Saw(pinned("example.com/nic=1", func(pod *v1.Pod) {
		pod.Status = v1.PodStatus{Phase: v1.PodFailed, Reason: "UnexpectedAdmissionError",
			Message: "Pod was rejected: Allocate failed due to rpc error: code = Unknown, which is unexpected"}
	}))
	r.Expect(server.HandOverHook, guardtest.Question(nil, pinned("example.com/nic=1")), "^patched: "+learnt)
	r.Expect(server.HandOverHook, guardtest.Question(nil, pinned("cpu=1")), "^passed")
	r.Expect(server.HandOverHook, guardtest.Question(nil, pinned("example.com/nic=1", func(pod *v1.Pod) { pod.Namespace = "other" }),
		func(request *admissionv1.AdmissionRequest) { request.Namespace = "other" }), "^passed")
	r.stopScheduler()
	r.Expect(server.PodsHook, guardtest.Question(nil, pinned("example.com/nic=1")), "^refused: "+learnt)
}

func TestHandOverKeepsThePodsOwnAffinity(t *testing.T) {
	requiring := func(terms ...v1.NodeSelectorTerm) *v1.Affinity {
		return &v1.Affinity{NodeAffinity: &v1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &v1.NodeSelector{NodeSelectorTerms: terms}}}
	}
	has := func(label string) v1.NodeSelectorTerm {
		return v1.NodeSelectorTerm{MatchExpressions: []v1.NodeSelectorRequirement{{Key: label, Operator: v1.NodeSelectorOpExists}}}
	}
	for i, affinity := range []*v1.Affinity{nil, {}, objects.Prefer("other"), requiring(has("a"), has("b")), requiring(v1.NodeSelectorTerm{}, has("b"))} {
		pod := pinned("cpu=5", func(pod *v1.Pod) { pod.Spec.Affinity = affinity })
		patch := guardtest.Must(jsonpatch.DecodePatch(newRig(t).Ask(server.HandOverHook, guardtest.Question(nil, pod)).Patch))
		var handed v1.Pod
		if err := json.Unmarshal(guardtest.Must(patch.Apply(guardtest.Encode(pod))), &handed); err != nil {
			t.Fatal(err)
		}
		if handed.Spec.NodeName != "" || handed.Spec.SchedulerName != names.Scheduler || handed.Annotations[names.PinnedAnnotation] != "edge" ||
			!cmp.Equal(handed.Spec.Tolerations, []v1.Toleration{{Operator: v1.TolerationOpExists, Effect: v1.TaintEffectNoSchedule}}) {
			t.Errorf("affinity %d: the pod became %+v", i, handed)
		}
		for _, name := range []string{"edge", "other"} {
			for _, label := range []string{"a", "b", "c"} {
				node := &v1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{label: ""}}}
				want := name == "edge" && guardtest.Must(nodeaffinity.GetRequiredNodeAffinity(pod).Match(node))
				if got := guardtest.Must(nodeaffinity.GetRequiredNodeAffinity(&handed).Match(node)); got != want {
					t.Errorf("affinity %d: on node %s with label %s, match is %t", i, name, label, got)
				}
			}
		}
	}
}
