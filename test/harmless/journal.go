package main

import (
	"maps"
	"slices"
	"strings"
	"sync"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"headroom.internal/headroom/test/objects"
)

// A journal follows every change to one story's pods, and keeps what a later look could miss.
type journal struct {
	mu   sync.Mutex
	pods map[types.UID]*v1.Pod
	// victims has the workload of each pod that has been evicted.
	victims map[types.UID]string
	// rejected has the attempts at a workload of which the kubelet has rejected a pod.
	rejected sets.Set[string]
	// limits has the quota of each namespace.
	limits map[string]usage
	// overdrawn is set once a quota has admitted a pod too many, as it does if a recount overwrites a fresh charge.
	overdrawn bool
}

func newJournal() *journal {
	return &journal{pods: map[types.UID]*v1.Pod{}, victims: map[types.UID]string{}, rejected: sets.New[string](), limits: map[string]usage{}}
}

func (j *journal) note(pod *v1.Pod, gone bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if disruption := condition(pod, v1.DisruptionTarget); disruption != nil && disruption.Status == v1.ConditionTrue {
		j.victims[pod.UID] = pod.Labels[objects.AppLabel]
	}
	if pod.Status.Phase == v1.PodFailed && strings.HasPrefix(pod.Status.Message, "Pod was rejected") {
		j.rejected.Insert(pod.Labels[attemptLabel])
	}
	if gone {
		delete(j.pods, pod.UID)
		return
	}
	j.pods[pod.UID] = pod
	if limit, ok := j.limits[pod.Namespace]; ok && !limit.covers(podUsage(slices.Collect(maps.Values(j.pods)), pod.Namespace)) {
		j.overdrawn = true
	}
}

// setLimit takes nil for no quota.
func (j *journal) setLimit(namespace string, limit *usage) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if delete(j.limits, namespace); limit != nil {
		j.limits[namespace] = *limit
	}
}

// fill adds the past to a snapshot, and tells whether the journal has seen the snapshot's pods as they are there.
func (j *journal) fill(s *snapshot) (current bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	s.victims, s.rejected, s.overdrawn = slices.Sorted(maps.Values(j.victims)), j.rejected.Clone(), j.overdrawn
	return len(j.pods) == len(s.pods) && !slices.ContainsFunc(s.pods, func(pod *v1.Pod) bool {
		seen := j.pods[pod.UID]
		return seen == nil || seen.ResourceVersion != pod.ResourceVersion
	})
}
