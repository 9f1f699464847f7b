package workloads

import (
	"context"
	"fmt"

	admissionv1 "k8s.io/api/admission/v1"

	"headroom.internal/headroom/internal/guard/server"
	"headroom.internal/headroom/internal/state/preview"
)

// ReturnPreview is the validating webhook that ends a preview's dry run before quota does, and hands the pod back.
// It keeps no state, so the replica that answers need not be the one that asked.
func ReturnPreview(_ context.Context, request *admissionv1.AdmissionRequest) (server.Answer, error) {
	pod, err := server.ReadPod(request)
	if err != nil || !server.IsDryRun(request) {
		return server.Answer{Result: server.Passed}, err
	}
	details, err := preview.Reply(pod)
	return server.Answer{Result: server.Previewed, Denial: fmt.Sprintf("a dry run by %s ends here", preview.FieldManager), Details: details}, err
}
