package main

import (
	"errors"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"

	"headroom.internal/headroom/test/objects"
)

// unsettled names something that a controller, the kubelet or the scheduler has yet to do. It goes by the objects
// alone, never by how long they have been quiet. A pod that the scheduler has refused counts as settled.
func (st *stage) unsettled(s *snapshot) error {
	for _, pod := range s.pods {
		if err := st.unsettledPod(s, pod); err != nil {
			return fmt.Errorf("pod %s %w", pod.Name, err)
		}
	}
	for _, set := range s.replicaSets {
		if _, wanted := st.workloads[set.Labels[objects.AppLabel]]; !wanted {
			return fmt.Errorf("ReplicaSet %s is still there", set.Name)
		}
	}
	for _, name := range st.names() {
		if err := st.unsettledWorkload(s, st.workloads[name]); err != nil {
			return fmt.Errorf("%s %w", name, err)
		}
	}
	if len(s.quotas) != len(st.limits) {
		return fmt.Errorf("there are %d quotas in place of %d", len(s.quotas), len(st.limits))
	}
	for _, quota := range s.quotas {
		if got, want := usageOf(quota.Status.Used), s.used(quota.Namespace); got != want || len(quota.Status.Used) != len(quota.Spec.Hard) {
			return fmt.Errorf("the quota of %s counts %s in place of %s", quota.Namespace, got, want)
		}
	}
	return nil
}

func (st *stage) unsettledPod(s *snapshot, pod *v1.Pod) error {
	_, wanted := st.workloads[pod.Labels[objects.AppLabel]]
	switch {
	case st.lingers(pod):
		return nil
	case pod.DeletionTimestamp != nil || !wanted:
		return errors.New("has not gone")
	case ended(pod) || objects.HeldBecause(pod) != "":
		return nil
	case !objects.Running(pod):
		return errors.New("neither runs nor is held")
	case granted(pod) == specified(pod) && requested(pod) == specified(pod):
		return nil
	}
	switch answer := condition(pod, v1.PodResizePending); {
	case answer == nil || answer.ObservedGeneration != pod.Generation:
		return errors.New("has no answer to its resize")
	case answer.Reason == v1.PodReasonDeferred && specified(pod)-granted(pod) <= s.room.ungranted():
		return errors.New("has room for its resize")
	}
	return nil
}

// unsettledWorkload is nil if the controller has made all its pods, or can get no further.
func (st *stage) unsettledWorkload(s *snapshot, w workload) error {
	var current, old, held int
	for _, pod := range s.podsOf(w.name) {
		switch {
		case st.lingers(pod) && w.kind != statefulSet: // a StatefulSet waits for the name to be free
		case !w.made(pod.Labels):
			old++
		case pod.Spec.NodeName == "":
			current, held = current+1, held+1
		default:
			current++
		}
	}
	switch {
	case current == w.replicas && old == 0:
		return nil
	case w.kind == barePod && (s.rejected.Has(st.attempt(w.name)) || slices.Contains(s.victims, w.name)):
		return nil
	case w.kind != barePod && w.kind != statefulSet && s.replicaSetOf(w) == nil:
		if !st.quotaAllows(s, w.tenant, usage{replicaSets: 1}) {
			return nil
		}
	case st.cannotCreate(s, w) || held > 0 && old > 0:
		// A rollout that is stuck still takes away as many old pods as its strategy allows.
		if old == 0 || current-held+old <= w.replicas-w.kind.unavailable(w.replicas) {
			return nil
		}
	}
	return fmt.Errorf("has %d new pods and %d old ones, and wants %d", current, old, w.replicas)
}

func (st *stage) cannotCreate(s *snapshot, w workload) bool {
	if !st.quotaAllows(s, w.tenant, usage{cpu: w.demand(st.machine).cpu, pods: 1}) {
		return true
	}
	// With no quota, only the guard denies a pod.
	_, limited := st.limits[w.tenant]
	set := s.replicaSetOf(w)
	return w.pinned && !limited && set != nil && creationFailure(set) != ""
}

func (st *stage) quotaAllows(s *snapshot, tenant string, more usage) bool {
	limit, limited := st.limits[tenant]
	return !limited || limit.covers(s.used(st.namespace(tenant)).plus(more))
}

func (st *stage) anyLingers(s *snapshot) bool { return slices.ContainsFunc(s.pods, st.lingers) }
