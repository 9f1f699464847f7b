package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/utils/cpuset"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"headroom.internal/headroom/pkg/apis/nodefacts/v1alpha1"
	"headroom.internal/headroom/test/objects"
)

func (e *tenant) facts(node string) *v1alpha1.NodeFactsSpec {
	e.Helper()
	var facts v1alpha1.NodeFacts
	e.must(api.Get(e.Context(), client.ObjectKey{Name: node}, &facts))
	return &facts.Spec
}

func (e *tenant) cpus(list string) cpuset.CPUSet {
	e.Helper()
	set, err := cpuset.Parse(list)
	e.must(err)
	return set
}

// pinningNode finds a node whose kubelet pins whole CPUs, and skips the test if there is none.
func (e *tenant) pinningNode() (v1.Node, *v1alpha1.NodeFactsSpec) {
	e.Helper()
	if !e.hasAgent() {
		e.Skip("the agent is not installed, so no node's CPU policy is known")
	}
	for _, node := range e.nodes() {
		if facts := e.facts(node.Name); facts.Kubelet.CPUManagerPolicy == "static" {
			return node, facts
		}
	}
	e.Skip("no kubelet has the static CPU policy")
	return v1.Node{}, nil
}

// overHalfAZone is a number of CPUs of which no zone holds two lots, and how many zones there are with CPUs.
func (e *tenant) overHalfAZone(facts *v1alpha1.NodeFactsSpec) (cpus, zones int) {
	largest, step := 0, 1
	for _, zone := range facts.Zones {
		all := cpuset.New()
		for _, core := range zone.Cores {
			if all = all.Union(e.cpus(core.CPUs)); facts.Kubelet.CPUManagerPolicyOptions["full-pcpus-only"] == "true" {
				step = e.cpus(core.CPUs).Size()
			}
		}
		if free := all.Difference(e.cpus(facts.Kubelet.ReservedCPUs)).Size(); free > 0 {
			largest, zones = max(largest, free), zones+1
		}
	}
	return (largest/step/2 + 1) * step, zones
}

// fillCPUs creates more pods with whole CPUs than a node can run, and returns those that run once the others are held.
func (e *tenant) fillCPUs(node v1.Node, facts *v1alpha1.NodeFactsSpec) (running []v1.Pod) {
	e.Helper()
	cpus, zones := e.overHalfAZone(facts)
	replicas := 2 * zones
	if facts.Kubelet.TopologyManagerPolicy == "single-numa-node" {
		replicas = zones + 1
	}
	e.create(objects.Deployment("whole", int32(replicas), spec(node, fmt.Sprint("cpu=", cpus))))
	e.eventually("each pod to run or be held", func() error {
		pods := e.pods("whole")
		held := slices.DeleteFunc(slices.Clone(pods), func(pod v1.Pod) bool { return !heldFor(&pod, "the most free is") })
		running = slices.DeleteFunc(pods, func(pod v1.Pod) bool { return !objects.Running(&pod) })
		if len(held) == 0 || len(held)+len(running) != replicas {
			return fmt.Errorf("of %d pods, %d run and %d are held", replicas, len(running), len(held))
		}
		return nil
	})
	if len(running) == 0 {
		e.Skipf("%s has no room for a pod of %d whole CPUs", node.Name, cpus)
	}
	return running
}

// pinnedTo waits until the kubelet's own record shows a pod's CPUs.
func (e *tenant) pinnedTo(pod *v1.Pod) (cpus cpuset.CPUSet) {
	e.Helper()
	e.eventually("the pod's CPUs in the node's facts", func() error {
		for _, holding := range e.facts(pod.Spec.NodeName).Pods {
			if cpus = e.cpus(holding.CPUs); holding.UID == pod.UID && !cpus.IsEmpty() {
				return nil
			}
		}
		return fmt.Errorf("%s has none", pod.Name)
	})
	return cpus
}

// freeOne deletes a running pod, and waits until one that was held has taken its CPUs.
func (e *tenant) freeOne(running []v1.Pod) {
	e.Helper()
	e.must(e.api.Delete(e.Context(), &running[0]))
	e.waitPod("whole", "running in its place", func(pod *v1.Pod) bool {
		return objects.Running(pod) && !slices.ContainsFunc(running, func(earlier v1.Pod) bool { return earlier.UID == pod.UID })
	})
	e.expectFailed("whole", 0)
}

func TestWholeCPUsArePinnedAndAPodIsHeldForThem(t *testing.T) {
	e := newSoleTenant(t)
	node, facts := e.pinningNode()
	running, taken := e.fillCPUs(node, facts), cpuset.New()
	for _, pod := range running {
		cpus := e.pinnedTo(&pod)
		if want := pod.Spec.Containers[0].Resources.Limits.Cpu().Value(); int64(cpus.Size()) != want || !cpus.Intersection(taken).IsEmpty() {
			t.Errorf("%s asked for %d CPUs and has %v; other pods have %v", pod.Name, want, cpus, taken)
		}
		taken = taken.Union(cpus)
	}
	e.freeOne(running)
}

func TestAHeldPodOutlastsAKubeletRestart(t *testing.T) {
	e := newSoleTenant(t)
	node, facts := e.pinningNode()
	restart := kubeletRestarter(node)
	if restart == nil {
		t.Skip("no way to restart a kubelet is known: set RESTART_KUBELET")
	}
	running := e.fillCPUs(node, facts)
	before := e.pinnedTo(&running[0])
	e.must(restart(t.Context()))

	// Only the new kubelet can start this pod.
	e.create(objects.Pod("after", spec(node, "")))
	e.waitRunning("after")
	if after := e.pinnedTo(&running[0]); !after.Equals(before) {
		t.Errorf("the pod's CPUs went from %v to %v", before, after)
	}
	e.freeOne(running)
}

// The init container writes down the CPUs that the kernel lets it use, and its pod then takes them over.
func TestAnInitContainerFinishesOnItsOwnCPUs(t *testing.T) {
	e := newSoleTenant(t)
	node, facts := e.pinningNode()
	shell := e.shell(node)
	cpus, _ := e.overHalfAZone(facts)
	pod := objects.Pod("prepared", spec(node, fmt.Sprint("cpu=", cpus)))
	first := *pod.Spec.Containers[0].DeepCopy()
	first.Name = "first"
	first.Command = append(shell, `while read -r key value; do [ "$key" != Cpus_allowed_list: ] || echo "$value"; done </proc/self/status >/dev/termination-log`)
	pod.Spec.InitContainers = []v1.Container{first}
	e.create(pod)
	pod = e.waitRunning("prepared")

	used := e.cpus(strings.TrimSpace(pod.Status.InitContainerStatuses[0].State.Terminated.Message))
	if pinned := e.pinnedTo(pod); used.Size() != cpus || !used.IsSubsetOf(pinned) {
		t.Errorf("the init container asked for %d CPUs and ran on %v; the facts give its pod %v", cpus, used, pinned)
	}
}

// shell returns the command that runs a script in the test image, and skips the test if there is none.
func (e *tenant) shell(node v1.Node) []string {
	e.Helper()
	if embeddedKubelet != nil {
		e.Skip("the embedded cluster's containers run nothing")
	}
	for i, shell := range [][]string{{"/bin/sh", "-c"}, {"/busybox", "sh", "-c"}} {
		probe := objects.Pod(fmt.Sprint("shell-", i), spec(node, ""))
		probe.Spec.RestartPolicy, probe.Spec.Containers[0].Command = v1.RestartPolicyNever, append(shell, "exit 0")
		e.create(probe)
		if e.waitPod(probe.Name, "finished", podutil.IsPodTerminal).Status.Phase == v1.PodSucceeded {
			return shell
		}
	}
	e.Skipf("the image %s has no shell: set E2E_IMAGE", *image)
	return nil
}
