// Package adopt gives the pods of a labelled namespace to the scheduler.
package adopt

import (
	"context"
	"encoding/json"
	"fmt"

	admissionv1 "k8s.io/api/admission/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"

	"headroom.internal/headroom/internal/guard/server"
	"headroom.internal/headroom/internal/model/admission"
)

const byGroup = "group"

// Config is what the check needs from the rest of the guard.
type Config struct {
	Pods            cache.SharedIndexInformer
	SchedulerName   func() string
	SchedulerIsLive func() bool
}

// Check adopts pods.
type Check struct{ Config }

// New must be called before the informer starts.
func New(config Config) (*Check, error) {
	return &Check{config}, config.Pods.AddIndexers(cache.Indexers{byGroup: func(object any) ([]string, error) {
		pod := object.(*v1.Pod)
		if group := admission.GroupOf(pod); group != "" && pod.DeletionTimestamp == nil {
			return []string{cache.NewObjectName(pod.Namespace, group).String()}, nil
		}
		return nil, nil
	}})
}

// Review gives a pod to the scheduler. A pod's scheduler can never be changed, so it must be running now.
// The label is a choice of its own, which warn mode does not undo.
func (c *Check) Review(_ context.Context, request *admissionv1.AdmissionRequest) (server.Answer, error) {
	pod, err := server.ReadPod(request)
	scheduler := c.SchedulerName()
	if err != nil || scheduler == v1.DefaultSchedulerName || pod.Spec.SchedulerName != v1.DefaultSchedulerName || pod.Spec.NodeName != "" {
		return server.Answer{Result: server.Passed}, err
	}
	switch group := admission.GroupOf(pod); {
	case group != "" && !c.hasGroup(scheduler, request.Namespace, group):
		// No scheduler places a group whose members name different ones. The guard fails open, so it could not
		// promise to adopt every member, and it adopts none.
		return server.Warning(fmt.Sprintf("pod group %s stays with %s: to move it, set schedulerName: %s on all its pods",
			group, v1.DefaultSchedulerName, scheduler)), nil
	case group == "" && !c.SchedulerIsLive():
		return server.Warning(fmt.Sprintf("scheduler %s is not running, so this pod stays with %s", scheduler, v1.DefaultSchedulerName)), nil
	}
	patch, err := json.Marshal([]server.Operation{server.Add("/spec/schedulerName", scheduler)})
	return server.Answer{Result: server.HandedOver, Patch: patch}, err
}

// hasGroup tells whether the group has members and all are the scheduler's, so that a new one must be too.
func (c *Check) hasGroup(scheduler, namespace, group string) bool {
	members, _ := c.Pods.GetIndexer().ByIndex(byGroup, cache.NewObjectName(namespace, group).String()) // Fails only on an index that does not exist.
	for _, member := range members {
		if member.(*v1.Pod).Spec.SchedulerName != scheduler {
			return false
		}
	}
	return len(members) > 0
}
