package scaleup

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/model/admission"
	configv1 "headroom.internal/headroom/pkg/apis/config/v1"
	"headroom.internal/headroom/pkg/apis/nodefacts/v1alpha1"
	"headroom.internal/headroom/test/objects"
)

// world is a cluster in which a test plays the scheduler and the autoscaler.
type world struct {
	testing.TB
	Settings
	now          time.Time
	hosts        []*host
	pending      []*v1.Pod
	volumes      []*v1.PersistentVolume
	placeholders []*v1.Pod
	history      History
	// bound and rejected go to the next plan.
	bound    []Held
	rejected []*v1.Pod
	made     int
}

// host is a node whose zones are known unless it is silent.
type host struct {
	*v1.Node
	facts  *v1alpha1.NodeFacts
	pods   []*v1.Pod
	silent bool
}

// newWorld has one old node with two zones of 7 CPUs, each of which has 3 left.
func newWorld(t testing.TB, autoscaler configv1.Autoscaler) *world {
	w := &world{TB: t, Settings: SettingsOf(&configv1.ScaleUpArgs{Autoscaler: autoscaler}), now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)}
	w.fragment(w.add("old", 7, 7))
	w.pass(time.Hour)
	return w
}

func (w *world) pass(d time.Duration) { w.now = w.now.Add(d) }

// add registers a Ready node of the type m.
func (w *world) add(name string, zones ...int) *host {
	cpus := 0
	for _, count := range zones {
		cpus += count
	}
	h := &host{facts: objects.ZonedFacts(name, zones...), Node: &v1.Node{ObjectMeta: metav1.ObjectMeta{
		Name: name, UID: types.UID(name + "-uid"), CreationTimestamp: metav1.NewTime(w.now),
		Labels: map[string]string{v1.LabelHostname: name, v1.LabelInstanceTypeStable: "m", v1.LabelTopologyZone: "a"},
	}}}
	h.Status.Allocatable = objects.Resources(fmt.Sprintf("cpu=%d memory=64Gi pods=110", cpus))
	h.Status.Capacity = h.Status.Allocatable
	h.Status.Conditions = []v1.NodeCondition{{Type: v1.NodeReady, Status: v1.ConditionTrue, LastTransitionTime: h.CreationTimestamp}}
	w.hosts = append(w.hosts, h)
	return h
}

// fragment runs a pod of 4 CPUs in each of a node's two zones of 7.
func (w *world) fragment(h *host) {
	for _, cpus := range []string{"0-3", "7-10"} {
		pod := w.pod("other", "cpu=4")
		pod.Spec.NodeName = h.Name
		h.pods = append(h.pods, pod)
		h.facts.Spec.Pods = append(h.facts.Spec.Pods, v1alpha1.PodHolding{UID: pod.UID, CPUs: cpus})
	}
}

func (w *world) pod(namespace, limits string) *v1.Pod {
	w.made++
	pod := objects.Pod(fmt.Sprintf("p%03d", w.made), objects.Spec(objects.Guaranteed(limits)))
	pod.Namespace, pod.UID, pod.CreationTimestamp = namespace, types.UID(pod.Name), metav1.NewTime(w.now)
	return pod
}

// hold adds pending pods of 4 CPUs, and returns the last.
func (w *world) hold(namespace string, count int) (pod *v1.Pod) {
	for range count {
		pod = w.pod(namespace, "cpu=4")
		w.pending = append(w.pending, pod)
	}
	return pod
}

func (w *world) view(h *host) *admission.Node {
	if h.silent {
		return admission.NewNode(h.Node, h.pods, admission.Knowledge{})
	}
	facts, err := admission.NewFacts(&h.facts.Spec)
	if err != nil {
		w.Fatal(err)
	}
	return admission.NewNode(h.Node, h.pods, admission.Knowledge{Facts: facts})
}

// schedule binds the pending pods that a node with known zones takes.
func (w *world) schedule() {
	w.pending = slices.DeleteFunc(w.pending, func(pod *v1.Pod) bool {
		for _, h := range w.hosts {
			if view := w.view(h); !h.silent && admission.Decide(admission.NewPod(pod), view, admission.Policy{}).Outcome != admission.Refuse {
				h.pods = with(view, pod).Pods()
				w.bound = append(w.bound, Held{Pod: h.pods[len(h.pods)-1]})
				return true
			}
		}
		return false
	})
	w.placeholders = slices.DeleteFunc(w.placeholders, func(placeholder *v1.Pod) bool {
		_, owner := Owner(placeholder)
		return !slices.ContainsFunc(w.pending, func(pod *v1.Pod) bool { return pod.UID == owner })
	})
}

func (w *world) input() World {
	input := World{Now: w.now, Placeholders: slices.Clone(w.placeholders), History: w.history, Bound: w.bound, Rejected: w.rejected}
	for _, h := range w.hosts {
		input.Nodes = append(input.Nodes, w.view(h))
	}
	for _, pod := range w.pending {
		held, prepared := Held{Pod: pod, Volumes: w.volumes}, admission.NewPod(pod)
		for _, view := range input.Nodes {
			if len(view.Object().Spec.Taints)+len(view.Fit(prepared, admission.Policy{})) == 0 && admission.Decide(prepared, view, admission.Policy{}).Holds() {
				held.HiddenOn = append(held.HiddenOn, view.Object().Name)
			}
		}
		input.Held = append(input.Held, held)
	}
	return input
}

// plan makes a plan and carries it out.
func (w *world) plan() Plan {
	plan := w.Plan(w.input())
	w.history, w.bound, w.rejected = plan.History, nil, nil
	w.placeholders = slices.DeleteFunc(w.placeholders, func(pod *v1.Pod) bool { return slices.Contains(plan.Delete, pod) })
	for _, creation := range plan.Create {
		for _, node := range creation.Label {
			node.Labels[names.NodeIDLabel] = NodeID(node)
		}
		creation.Placeholder.CreationTimestamp = metav1.NewTime(w.now)
		w.placeholders = append(w.placeholders, creation.Placeholder)
	}
	for _, pod := range w.pending {
		if story, told := plan.Stories[pod.UID]; told {
			pod.Status.Conditions = []v1.PodCondition{story.Condition(w.now)}
		}
	}
	return plan
}

// expect plans, and checks the number of placeholders, the pods at each stage, and that the next plan changes nothing.
func (w *world) expect(placeholders int, stages map[Stage]int) {
	w.Helper()
	w.plan()
	census := map[Stage]int{}
	for _, pod := range w.pending {
		census[StoryOf(pod).Stage]++
	}
	if len(w.placeholders) != placeholders || !maps.Equal(census, stages) {
		w.Fatalf("got %d placeholders and %v, want %d and %v; the first pod is told %q",
			len(w.placeholders), census, placeholders, stages, StoryOf(cmp.Or(append(slices.Clone(w.pending), &v1.Pod{})...)).Text)
	}
	if again := w.plan(); len(again.Create)+len(again.Delete) > 0 {
		w.Fatalf("the next plan creates %d and deletes %d", len(again.Create), len(again.Delete))
	}
}
