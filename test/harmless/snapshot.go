package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	resourcehelper "k8s.io/component-helpers/resource"

	"headroom.internal/headroom/test/objects"
)

// A snapshot is one story on one side at one moment.
type snapshot struct {
	pods        []*v1.Pod
	replicaSets []*appsv1.ReplicaSet
	quotas      []*v1.ResourceQuota
	room        room

	// These come from the journal, and cover the whole story so far.
	victims   []string
	rejected  sets.Set[string]
	overdrawn bool
}

// podsOf leaves out the pods that have ended.
func (s *snapshot) podsOf(name string) []*v1.Pod {
	return slices.DeleteFunc(slices.Clone(s.pods), func(pod *v1.Pod) bool { return pod.Labels[objects.AppLabel] != name || ended(pod) })
}

// running counts the pods of this revision that run. An unfinished rollout has none.
func (s *snapshot) running(w workload) (count int) {
	for _, pod := range s.podsOf(w.name) {
		if !w.made(pod.Labels) {
			return 0
		}
		if objects.Running(pod) {
			count++
		}
	}
	return count
}

// made tells whether the labels are those of this revision.
func (w workload) made(labels map[string]string) bool {
	return labels[objects.AppLabel] == w.name && labels[revisionLabel] == strconv.Itoa(w.revision)
}

func (s *snapshot) replicaSetOf(w workload) *appsv1.ReplicaSet {
	for _, set := range s.replicaSets {
		if w.made(set.Labels) {
			return set
		}
	}
	return nil
}

// used is what a namespace's quota should say.
func (s *snapshot) used(namespace string) usage {
	used := podUsage(s.pods, namespace)
	for _, set := range s.replicaSets {
		if set.Namespace == namespace {
			used.replicaSets++
		}
	}
	return used
}

// victimsSince lists the workload of each pod that has been evicted since an earlier snapshot.
func (s *snapshot) victimsSince(earlier *snapshot) []string {
	victims := slices.Clone(s.victims)
	for _, name := range earlier.victims {
		i := slices.Index(victims, name)
		victims = slices.Delete(victims, i, i+1)
	}
	return victims
}

// describePods has a line for each pod.
func (s *snapshot) describePods() (lines []string) {
	for _, pod := range s.pods {
		state := strings.TrimSpace(fmt.Sprint(pod.Status.Phase, " ", pod.Status.Message, objects.HeldBecause(pod)))
		if pod.DeletionTimestamp != nil {
			state = "Terminating"
		}
		lines = append(lines, fmt.Sprintf("%s/%s: %s", pod.Namespace, pod.Name, state))
	}
	for _, set := range s.replicaSets {
		if failure := creationFailure(set); failure != "" {
			lines = append(lines, fmt.Sprintf("%s/%s: %s", set.Namespace, set.Name, failure))
		}
	}
	slices.Sort(lines)
	return lines
}

func creationFailure(set *appsv1.ReplicaSet) string {
	for _, c := range set.Status.Conditions {
		if c.Type == appsv1.ReplicaSetReplicaFailure {
			return c.Message
		}
	}
	return ""
}

func ended(pod *v1.Pod) bool {
	return pod.Status.Phase == v1.PodFailed || pod.Status.Phase == v1.PodSucceeded
}

func condition(pod *v1.Pod, kind v1.PodConditionType) *v1.PodCondition {
	for i, c := range pod.Status.Conditions {
		if c.Type == kind {
			return &pod.Status.Conditions[i]
		}
	}
	return nil
}

// requested is the CPU that a scheduler and a quota count.
func requested(pod *v1.Pod) milliCPU {
	requests := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{UseStatusResources: true})
	return milliCPU(requests.Cpu().MilliValue())
}

// specified is the CPU in the pod's spec.
func specified(pod *v1.Pod) milliCPU {
	requests := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
	return milliCPU(requests.Cpu().MilliValue())
}

// granted is the CPU that the kubelet counts.
func granted(pod *v1.Pod) (sum milliCPU) {
	for _, status := range pod.Status.ContainerStatuses {
		sum += milliCPU(status.AllocatedResources.Cpu().MilliValue())
	}
	if sum == 0 {
		return specified(pod)
	}
	return sum
}
