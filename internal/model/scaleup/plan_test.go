package scaleup

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"headroom.internal/headroom/internal/base/names"
	configv1 "headroom.internal/headroom/pkg/apis/config/v1"
	"headroom.internal/headroom/test/objects"
)

type stages = map[Stage]int

func satisfies(node *v1.Node, placeholder *v1.Pod) bool {
	matches, _ := nodeaffinity.GetRequiredNodeAffinity(placeholder).Match(node)
	return matches
}

func requiring(terms ...v1.NodeSelectorRequirement) *v1.NodeSelector {
	selector := &v1.NodeSelector{}
	for _, r := range terms {
		selector.NodeSelectorTerms = append(selector.NodeSelectorTerms, v1.NodeSelectorTerm{MatchExpressions: []v1.NodeSelectorRequirement{r}})
	}
	return selector
}

func in(key string, values ...string) v1.NodeSelectorRequirement {
	return v1.NodeSelectorRequirement{Key: key, Operator: v1.NodeSelectorOpIn, Values: values}
}

func TestARequestFromStartToEnd(t *testing.T) {
	for _, autoscaler := range []configv1.Autoscaler{configv1.Karpenter, configv1.ClusterAutoscaler} {
		w := newWorld(t, autoscaler)
		w.hold("a", 1)
		w.expect(1, stages{Requested: 1})
		placeholder := w.placeholders[0]
		if _, labelled := w.hosts[0].Labels[names.NodeIDLabel]; labelled != (autoscaler == configv1.Karpenter) {
			t.Errorf("%s: the old node has the labels %v", autoscaler, w.hosts[0].Labels)
		}

		w.pass(time.Minute)
		fresh := w.add("new", 7, 7)
		if fresh.silent = true; satisfies(w.hosts[0].Node, placeholder) || !satisfies(fresh.Node, placeholder) {
			t.Errorf("%s: the placeholder must take the new node and not the old: %v", autoscaler, placeholder.Spec.Affinity)
		}
		w.expect(1, stages{Starting: 1})
		fresh.silent = false
		if w.expect(1, stages{Starting: 1}); w.placeholders[0] != placeholder {
			t.Errorf("%s: the placeholder did not keep the empty node until the pod was bound", autoscaler)
		}
		w.schedule()
		w.expect(0, stages{})
	}
}

func TestNodesAreCountedByZones(t *testing.T) {
	w := newWorld(t, configv1.Karpenter)
	w.hold("a", 20)
	// The old node's totals hide one pod. The autoscaler adds 7 nodes for 19 pods, and their zones take 14.
	w.expect(1, stages{Requested: 1, LeftToAutoscaler: 19})
	w.pass(time.Minute)
	for i := range 7 {
		w.add(fmt.Sprint("new-", i), 7, 7)
	}
	w.schedule()
	w.expect(3, stages{Requested: 6})
}

// TestRoundsBringNoMoreNodesThanNeeded has nodes come one at a time, with plans in between.
func TestRoundsBringNoMoreNodesThanNeeded(t *testing.T) {
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 0))
		w := newWorld(t, configv1.ClusterAutoscaler)
		w.MaxNodesPerNamespace = 1 + random.IntN(4)
		for i := range random.IntN(8) {
			w.fragment(w.add(fmt.Sprint("old-", i), 7, 7))
		}
		w.pass(time.Hour)
		pods, before, onTheirWay := 1+random.IntN(25), len(w.hosts), 0
		w.hold("a", pods)
		for step := 0; len(w.pending) > 0; step++ {
			if random.IntN(4) == 0 {
				w.placeholders, w.history = nil, nil // A new leader starts from nothing.
			}
			w.plan()
			if onTheirWay = max(onTheirWay, len(w.placeholders)); onTheirWay == 0 || len(w.placeholders) > w.MaxNodesPerNamespace {
				t.Fatalf("seed %d: %d placeholders for %d pods: %s", seed, len(w.placeholders), len(w.pending), StoryOf(w.pending[0]).Text)
			}
			w.pass(10 * time.Second)
			w.add(fmt.Sprint("new-", step), 7, 7)
			if onTheirWay--; random.IntN(2) == 0 {
				w.plan() // The scheduler has yet to use the node.
				onTheirWay = max(onTheirWay, len(w.placeholders)-1)
			}
			random.Shuffle(len(w.pending), func(i, j int) { w.pending[i], w.pending[j] = w.pending[j], w.pending[i] })
			w.schedule()
		}
		if added := len(w.hosts) - before + onTheirWay; added != (pods+1)/2 {
			t.Errorf("seed %d: %d nodes for %d pods", seed, added, pods)
		}
	}
}

func TestLimits(t *testing.T) {
	w := newWorld(t, configv1.Karpenter)
	for i := range 20 {
		w.fragment(w.add(fmt.Sprint("old-", i), 7, 7))
	}
	w.pass(time.Hour)
	w.MaxNodes, w.MaxNodesPerNamespace = 3, 2
	w.hold("a", 8)
	w.expect(2, stages{Requested: 4, Queued: 4})
	w.hold("b", 4)
	w.expect(3, stages{Requested: 6, Queued: 6})
	if told := StoryOf(w.pending[11]).Text; !strings.Contains(told, "the cluster may ask for 3") {
		t.Errorf("the last pod is told %q", told)
	}
}

func TestPodsThatGetNoNode(t *testing.T) {
	for name, c := range map[string]struct {
		edit func(*world, *v1.Pod)
		why  string
	}{
		"a sysctl": {func(_ *world, pod *v1.Pod) {
			pod.Spec.SecurityContext = &v1.PodSecurityContext{Sysctls: []v1.Sysctl{{Name: "net.core.somaxconn", Value: "1"}}}
		}, "even when empty"},
		"larger than any zone": {func(w *world, pod *v1.Pod) {
			w.hosts[0].pods = w.hosts[0].pods[:1]
			pod.Spec.Containers[0] = objects.Guaranteed("cpu=8")
		}, "even when empty"},
		"no zone left beside the node's own pods": {func(w *world, _ *v1.Pod) {
			for _, pod := range w.hosts[0].pods {
				pod.OwnerReferences = []metav1.OwnerReference{{Kind: "DaemonSet", Controller: new(true)}}
			}
		}, "does not take the pod"},
		"selects its host": {func(_ *world, pod *v1.Pod) { pod.Spec.NodeSelector = map[string]string{v1.LabelHostname: "old"} }, "tied"},
		"was pinned":       {func(_ *world, pod *v1.Pod) { objects.HandOver(pod, "old") }, "tied"},
		"a local volume": {func(w *world, _ *v1.Pod) {
			w.hosts[0].Labels["example.com/disk-of"] = "old"
			w.volumes = []*v1.PersistentVolume{{Spec: v1.PersistentVolumeSpec{NodeAffinity: &v1.VolumeNodeAffinity{Required: requiring(in("example.com/disk-of", "old"))}}}}
		}, "tied"},
		"must share a host": {func(_ *world, pod *v1.Pod) {
			pod.Spec.Affinity = &v1.Affinity{PodAffinity: &v1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []v1.PodAffinityTerm{{TopologyKey: v1.LabelHostname}}}}
		}, "tied"},
		"matches only by its host": {func(_ *world, pod *v1.Pod) {
			required := requiring(in(v1.LabelHostname, "old"), in("team", "none"))
			pod.Spec.Affinity = &v1.Affinity{NodeAffinity: &v1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: required}}
		}, "no node that the pod could use"},
		"a device claim": {func(_ *world, pod *v1.Pod) { pod.Spec.ResourceClaims = []v1.PodResourceClaim{{Name: "gpu"}} }, "DRA"},
		"expendable":     {func(_ *world, pod *v1.Pod) { pod.Spec.Priority = new(int32(-11)) }, "priority"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, configv1.ClusterAutoscaler)
			pod := w.hold("a", 1)
			c.edit(w, pod)
			if w.expect(0, stages{NotRequested: 1}); !strings.Contains(StoryOf(pod).Text, c.why) {
				t.Errorf("it is told %q", StoryOf(pod).Text)
			}
		})
	}
}

func TestNoNodeIsAskedForRoomThatIsBeingFreed(t *testing.T) {
	w := newWorld(t, configv1.Karpenter)
	w.hosts[0].pods[0].DeletionTimestamp = new(metav1.NewTime(w.now.Add(30 * time.Second)))
	w.hold("a", 1)
	w.expect(0, stages{"": 1})
	w.pass(2 * time.Minute) // The pod is stuck.
	w.expect(1, stages{Requested: 1})
}

func TestARequestEndsWhenThePodIsNoLongerHeldByHeadroom(t *testing.T) {
	w := newWorld(t, configv1.Karpenter)
	w.hold("a", 1)
	w.expect(1, stages{Requested: 1})
	w.hosts[0].Status.Allocatable = objects.Resources("cpu=9 memory=64Gi pods=110")
	w.expect(0, stages{"": 1})
}

func TestGivingUp(t *testing.T) {
	taint := []v1.Taint{{Key: "surprise", Effect: v1.TaintEffectNoSchedule}}
	for name, c := range map[string]struct {
		happen func(*world)
		why    string
	}{
		"no node comes":   {func(w *world) { w.pass(w.Timeout) }, "came within 20m"},
		"the wrong shape": {func(w *world) { w.add("new", 3, 3, 3, 3, 2) }, "even when empty"},
		"later pods take it": {func(w *world) {
			fresh := w.add("new", 7, 7)
			w.pass(time.Second)
			w.fragment(fresh)
		}, "took no pod that had waited"},
		"one tainted node after another": {func(w *world) {
			for i := range mostTaintedInTurn {
				w.plan()
				w.add(fmt.Sprint("new-", i), 7, 7).Spec.Taints = taint
				w.pass(time.Minute)
			}
		}, "has a taint"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, configv1.Karpenter)
			pod := w.hold("a", 1)
			w.expect(1, stages{Requested: 1})
			w.pass(time.Minute)
			c.happen(w)
			if w.expect(0, stages{GaveUp: 1}); !strings.Contains(StoryOf(pod).Text, c.why) {
				t.Errorf("it is told %q", StoryOf(pod).Text)
			}
		})
	}
}

func TestNodesWithAStartUpTaintAreWaitedFor(t *testing.T) {
	w := newWorld(t, configv1.Karpenter)
	w.hold("a", 1)
	w.plan()
	for i := range 7 {
		w.add(fmt.Sprint("new-", i), 7, 7).Spec.Taints = []v1.Taint{{Key: "network-not-ready", Effect: v1.TaintEffectNoSchedule}}
		w.pass(5 * time.Second)
	}
	w.pass(10 * time.Minute)
	w.expect(1, stages{Starting: 1})
}

func TestBackOffOutlivesPodsAndLeadersAndDoubles(t *testing.T) {
	w := newWorld(t, configv1.Karpenter)
	w.hold("a", 1)
	w.plan()
	w.pass(w.Timeout)
	w.expect(0, stages{GaveUp: 1})

	w.history = nil // The next leader reads it from the pod.
	w.expect(0, stages{GaveUp: 1})
	w.pending = nil
	w.hold("a", 1)
	w.expect(0, stages{GaveUp: 1})
	w.hold("b", 1)
	w.expect(1, stages{GaveUp: 1, Requested: 1})
	w.pending = w.pending[:1]
	w.schedule()

	w.pass(firstBackoff)
	w.expect(1, stages{Requested: 1})
	w.pass(w.Timeout)
	w.expect(0, stages{GaveUp: 1})
	w.pass(firstBackoff)
	w.expect(0, stages{GaveUp: 1})
	w.pass(firstBackoff)
	w.expect(1, stages{Requested: 1})
}

func TestAKindIsNotAskedForWhileItsNewestNodeIsOfNoUse(t *testing.T) {
	for name, add := range map[string]func(*world){
		"other zones": func(w *world) { w.add("new", 3, 3, 3, 3, 2) },
		"no facts":    func(w *world) { w.add("new", 7, 7).silent = true },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, configv1.Karpenter)
			add(w)
			w.pass(time.Hour)
			w.hold("a", 1)
			w.expect(0, stages{NotRequested: 1})
		})
	}
}

func TestAPlaceholderAsksOnlyForWhatItsPodCouldUse(t *testing.T) {
	w := newWorld(t, configv1.Karpenter)
	other := func(name, key, value string, zones ...int) *host {
		h := w.add(name, zones...)
		h.Labels[v1.LabelInstanceTypeStable], h.Labels[key] = name, value
		h.Status.Allocatable = objects.Resources("cpu=14 memory=64Gi pods=1")
		h.pods = []*v1.Pod{w.pod("other", "")}
		return h
	}
	other("full", "team", "x", 7, 7)
	other("small-zones", "team", "x", 3, 3, 3, 3, 2)
	other("unselected", "team", "y", 7, 7)
	other("tainted", "team", "x", 7, 7).Spec.Taints = []v1.Taint{{Key: "reserved", Effect: v1.TaintEffectNoSchedule}}
	other("far", v1.LabelTopologyZone, "b", 7, 7).Labels["team"] = "x"
	w.hosts[0].Labels["team"] = "x"
	w.pass(time.Hour)

	pod := w.hold("a", 1)
	pod.Spec.Tolerations = []v1.Toleration{{Key: "gpu", Operator: v1.TolerationOpExists}}
	pod.Spec.Affinity = &v1.Affinity{NodeAffinity: &v1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: requiring(in("team", "z"), in("team", "x"))}}
	pod.Spec.TopologySpreadConstraints = []v1.TopologySpreadConstraint{
		{TopologyKey: v1.LabelTopologyZone, WhenUnsatisfiable: v1.DoNotSchedule}, {TopologyKey: v1.LabelHostname, WhenUnsatisfiable: v1.DoNotSchedule},
	}
	w.expect(1, stages{Requested: 1})
	placeholder := w.placeholders[0]
	if spec := placeholder.Spec; !slices.Equal(spec.Tolerations, pod.Spec.Tolerations) || len(spec.Containers[0].Resources.Limits) > 0 {
		t.Errorf("it has %v and %v", spec.Tolerations, spec.Containers[0].Resources)
	}
	var twins []string
	for _, h := range w.hosts {
		twin := h.DeepCopy()
		if delete(twin.Labels, names.NodeIDLabel); satisfies(twin, placeholder) {
			twins = append(twins, h.Name)
		}
		if satisfies(h.Node, placeholder) {
			t.Errorf("%s itself satisfies it", h.Name)
		}
	}
	if !slices.Equal(twins, []string{"old", "full"}) {
		t.Errorf("it asks for a node like any of %v", twins)
	}
}

func TestWithoutAnInstanceTypeThePlaceholderHasThePodsSize(t *testing.T) {
	w := newWorld(t, configv1.ClusterAutoscaler)
	delete(w.hosts[0].Labels, v1.LabelInstanceTypeStable)
	w.hold("a", 1).Spec.Overhead = objects.Resources("cpu=1")
	w.expect(1, stages{Requested: 1})
	if limits := w.placeholders[0].Spec.Containers[0].Resources.Limits; limits.Cpu().Value() != 5 || satisfies(w.hosts[0].Node, w.placeholders[0]) {
		t.Errorf("got %v", w.placeholders[0].Spec)
	}
}

func TestPodsThatRepelEachOtherGetANodeEach(t *testing.T) {
	w := newWorld(t, configv1.Karpenter)
	w.fragment(w.add("old-2", 7, 7))
	w.pass(time.Hour)
	w.hold("a", 2)
	for _, pod := range w.pending {
		pod.Spec.Affinity = &v1.Affinity{PodAntiAffinity: &v1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []v1.PodAffinityTerm{
			{TopologyKey: v1.LabelHostname, LabelSelector: &metav1.LabelSelector{}},
		}}}
	}
	w.expect(2, stages{Requested: 2})
}

func TestARejectionByTheNewNodeEndsTheAttempt(t *testing.T) {
	w := newWorld(t, configv1.Karpenter)
	w.hold("a", 1)
	w.plan()
	fresh := w.add("new", 7, 7)
	w.schedule()
	w.plan()
	w.rejected, fresh.pods = fresh.pods, nil
	pod := w.hold("a", 1)
	if w.expect(0, stages{GaveUp: 1}); !strings.Contains(StoryOf(pod).Text, "new rejected") {
		t.Errorf("it is told %q", StoryOf(pod).Text)
	}
	w.hosts = w.hosts[:1]
	w.expect(0, stages{GaveUp: 1})
}

func TestMakingAPlaceholderAgainDoesNotPutOffTheTimeout(t *testing.T) {
	w := newWorld(t, configv1.Karpenter)
	w.hold("a", 1)
	for range 4 {
		w.placeholders = nil
		w.expect(1, stages{Requested: 1})
		w.pass(w.Timeout / 4)
	}
	w.expect(0, stages{GaveUp: 1})
}

func TestTaintedNodesFromBeforeTheRequestDoNotEndIt(t *testing.T) {
	w := newWorld(t, configv1.Karpenter)
	for i := range mostTaintedInTurn {
		w.add(fmt.Sprint("theirs-", i), 7, 7).Spec.Taints = []v1.Taint{{Key: "team", Effect: v1.TaintEffectNoSchedule}}
		w.pass(time.Minute)
	}
	w.hold("a", 1)
	w.plan()
	w.expect(1, stages{Starting: 1})
}

func TestAPodThatIsBeingBoundKeepsItsPlaceholderOnlyOnTheNewNode(t *testing.T) {
	for node, deleted := range map[string]int{"old": 1, "new": 0} {
		w := newWorld(t, configv1.Karpenter)
		w.hold("a", 1)
		w.plan()
		w.add("new", 7, 7)
		input := w.input()
		input.Held[0].PlacedOn = node
		if plan := w.Plan(input); len(plan.Delete) != deleted {
			t.Errorf("on %s, %d placeholders are deleted", node, len(plan.Delete))
		}
	}
}

func TestAPodThatWasNeverHeldIsProtectedIfItFitsElsewhereOnlyByTotals(t *testing.T) {
	for spare, protected := range []int{1, 0} {
		w := newWorld(t, configv1.Karpenter)
		for i := range 1 + spare {
			w.add(fmt.Sprint("roomy-", i), 7, 7)
		}
		w.hold("a", 1)
		w.schedule()
		if plan := w.plan(); len(plan.Protect) != protected {
			t.Errorf("with %d spare nodes, %d pods are protected", spare, len(plan.Protect))
		}
	}
}

func BenchmarkPlan(b *testing.B) {
	w := newWorld(b, configv1.Karpenter)
	for i := range 1000 {
		w.fragment(w.add(fmt.Sprint("old-", i), 7, 7))
	}
	w.pass(time.Hour)
	w.hold("a", 500)
	w.plan()
	input := w.input()
	for i := range input.Held {
		input.Held[i].HiddenOn = input.Held[i].HiddenOn[:256]
	}
	for b.Loop() {
		w.Plan(input)
	}
}
