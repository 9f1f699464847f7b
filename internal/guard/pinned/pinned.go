package pinned

import (
	"context"
	"fmt"

	admissionv1 "k8s.io/api/admission/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/json"

	"headroom.internal/headroom/internal/guard/server"
	"headroom.internal/headroom/internal/model/quota"
)

// A pinned pod is judged twice. The mutating webhook hands it over if it does not fit, and keeps no state: at that
// point a pod has no name or UID, may still grow, and may be presented again. The validating webhook sees the final
// pod, counts it if it fits, and denies a controller's pod that still does not. Where that pod only lost a race
// within a burst, its controller tries again within milliseconds and that pod is handed over.

func (c *Check) onlyWarns(pod *v1.Pod) bool {
	return c.WarnOnly(pod.Namespace) || metav1.GetControllerOfNoCopy(pod) == nil
}

// HandOver is the mutating webhook.
func (c *Check) HandOver(ctx context.Context, request *admissionv1.AdmissionRequest) (server.Answer, error) {
	pod, err := server.ReadPod(request)
	// Gates beside a nodeName are invalid, and must stay so.
	if err != nil || c.onlyWarns(pod) || len(pod.Spec.SchedulingGates) > 0 {
		return server.Answer{Result: server.Passed}, err
	}
	// Pod-level resources get their defaults only after the mutating webhooks.
	defaulted := quota.Rules{}.Pod(&v1.PodTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec})
	f := c.judge(defaulted, false)
	// The scheduler cannot see a pod that was let through and is not yet stored, and would give its room to this one.
	if f.obstacle != "" && !server.IsDryRun(request) && c.State.AwaitClaims(ctx, pod.Spec.NodeName, storePatience) {
		f = c.judge(defaulted, false)
	}
	if f.obstacle == "" || c.cannotWait(pod, f) != "" {
		return server.Answer{Result: server.Passed}, nil
	}
	patch, err := json.Marshal(handOverPatch(pod, c.SchedulerName()))
	return server.Answer{
		Result: server.HandedOver, Patch: patch,
		Warnings: []string{fmt.Sprintf("%s; it waits for that node under scheduler %s instead", f.obstacle, c.SchedulerName())},
	}, err
}

// Review is the validating webhook.
func (c *Check) Review(ctx context.Context, request *admissionv1.AdmissionRequest) (server.Answer, error) {
	pod, err := server.ReadPod(request)
	if err != nil {
		return server.Answer{}, err
	}
	f := c.judge(pod, !server.IsDryRun(request))
	c.trace(ctx, request, pod, f)
	switch {
	case f.obstacle == "":
		a := server.Answer{Result: server.Passed}
		for _, name := range f.unlisted {
			a.Result = server.Warned
			a.Warnings = append(a.Warnings, fmt.Sprintf("%s does not list %s, so this pod will run without it", pod.Spec.NodeName, name))
		}
		if f.unstartable != "" {
			a.Result, a.Warnings = server.Warned, append(a.Warnings, f.unstartable)
		}
		return a, nil
	case c.onlyWarns(pod):
		return server.Warning(f.obstacle), nil
	}
	if why := c.cannotWait(pod, f); why != "" {
		return server.Answer{Result: server.Denied, Denial: fmt.Sprintf("%s. It cannot wait as a Pending pod, because %s", f.obstacle, why)}, nil
	}
	return server.Answer{Result: server.Denied, Denial: fmt.Sprintf("%s. The node has only just changed; the next try will wait as a Pending pod", f.obstacle)}, nil
}
