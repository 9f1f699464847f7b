package guard

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	v1 "k8s.io/api/core/v1"

	"headroom.internal/headroom/internal/names"
)

// adoptHook is a webhook because a MutatingAdmissionPolicy is off by default on 1.34,
// and could not tell whether the scheduler is running.
const adoptHook = "adopt"

// adoption sends the guard only the pods of labelled namespaces that the default scheduler would get.
func (e Endpoint) adoption() registrationv1.MutatingWebhook {
	h := e.webhook(adoptHook, rule("", []string{"pods"}, registrationv1.Create))
	h.NamespaceSelector.MatchLabels = map[string]string{names.AdoptLabel: "true"}
	return registrationv1.MutatingWebhook{
		Name: h.Name, ClientConfig: h.ClientConfig, Rules: h.Rules, NamespaceSelector: h.NamespaceSelector,
		FailurePolicy: h.FailurePolicy, TimeoutSeconds: h.TimeoutSeconds, AdmissionReviewVersions: h.AdmissionReviewVersions,
		SideEffects: new(registrationv1.SideEffectClassNone),
		MatchConditions: []registrationv1.MatchCondition{
			{Name: "default-scheduler", Expression: fmt.Sprintf("object.spec.schedulerName == '%s'", v1.DefaultSchedulerName)},
			{Name: "not-pinned", Expression: "!has(object.spec.nodeName) || object.spec.nodeName == ''"},
		},
	}
}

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
