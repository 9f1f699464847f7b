// Package adopt gives the pods of a labelled namespace to the scheduler.
package adopt

import (
	"context"
	"encoding/json"
	"fmt"

	admissionv1 "k8s.io/api/admission/v1"
	v1 "k8s.io/api/core/v1"

	"headroom.internal/headroom/internal/guard/server"
)

// Check adopts pods.
type Check struct {
	SchedulerName   string
	SchedulerIsLive func() bool
}

// Review gives a pod to the scheduler. A pod's scheduler can never be changed, so it must be running now.
// The label is a choice of its own, which warn mode does not undo.
func (c *Check) Review(_ context.Context, request *admissionv1.AdmissionRequest) (server.Answer, error) {
	pod, err := server.ReadPod(request)
	if err != nil || pod.Spec.SchedulerName != v1.DefaultSchedulerName || pod.Spec.NodeName != "" {
		return server.Answer{Result: server.Passed}, err
	}
	if !c.SchedulerIsLive() {
		return server.Warning(fmt.Sprintf("scheduler %s is not running, so this pod stays with %s", c.SchedulerName, v1.DefaultSchedulerName)), nil
	}
	patch, err := json.Marshal([]server.Operation{server.Add("/spec/schedulerName", c.SchedulerName)})
	return server.Answer{Result: server.HandedOver, Patch: patch}, err
}
