package guard

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	v1 "k8s.io/api/core/v1"
)

// adopt gives a pod to the scheduler. A pod's scheduler can never be changed, so it must be running now.
// The label is a choice of its own, which warn mode does not undo.
func (g *guard) adopt(_ context.Context, request *admissionv1.AdmissionRequest) (answer, error) {
	pod, err := readPod(request)
	if err != nil || pod.Spec.SchedulerName != v1.DefaultSchedulerName || pod.Spec.NodeName != "" {
		return answer{result: passed}, err
	}
	if !g.caches.schedulerIsLive(time.Now()) {
		return warning(fmt.Sprintf("scheduler %s is not running, so this pod stays with %s", g.options.SchedulerName, v1.DefaultSchedulerName)), nil
	}
	patch, err := json.Marshal([]operation{{"add", "/spec/schedulerName", g.options.SchedulerName}})
	return answer{result: handedOver, patch: patch}, err
}
