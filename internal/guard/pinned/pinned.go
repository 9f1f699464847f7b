package pinned

import (
	"context"
	"fmt"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/json"
	kubelettypes "k8s.io/kubernetes/pkg/kubelet/types"

	"headroom.internal/headroom/internal/guard/server"
	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/model/quota"
	"headroom.internal/headroom/internal/model/refusal"
)

// A pinned pod is judged twice. The mutating webhook hands it over if it does not fit, and keeps no state: at that
// point a pod has no name or UID, may still grow, and may be presented again. The validating webhook sees the final
// pod, counts it if it fits, and refuses a controller's pod that still does not. Where that pod only lost a race
// within a burst, its controller tries again within milliseconds and that pod is handed over.

// fate is what its kubelet would make of a pinned pod.
type fate struct {
	admission.Verdict
	node string
	// unlisted are the extended resources that it would run without.
	unlisted []v1.ResourceName
}

// uncertain marks a pod that its kubelet may well admit: it is rejected only if it and others come in an
// unlucky order, or it would run until it is preempted. That is reason to wait, but not to be turned away.
func (f fate) uncertain() bool {
	return f.Refusal.Cause == refusal.InFlight || f.Refusal.Cause == refusal.Promised
}

func (f fate) String() string {
	if f.Refusal.Cause == refusal.Promised {
		return f.Refusal.Detail(f.node)
	}
	return fmt.Sprintf("the kubelet of %s would reject this pod (%s): %s", f.node, f.Refusal.Reason, f.Refusal.Detail(f.node))
}

// judge counts the pod as on its way if it fits and arriving is set. An unknown or exempt node admits everything.
func (c *Check) judge(pod *v1.Pod, arriving bool) fate {
	f := fate{node: pod.Spec.NodeName}
	object := c.node(f.node)
	if object == nil || admission.Exempt(object) || kubelettypes.IsMirrorPod(pod) {
		return f
	}
	// No scheduler will claim DRA devices for a pinned pod, so the kubelet's own count is the whole truth.
	// If that is short, the pod goes to the scheduler, where upstream judges what DRA backs.
	prepared := admission.NewPod(pod, admission.Options{})
	c.arrivals.admit(f.node, time.Now(), c.podsOn, func(others []*v1.Pod) *v1.Pod {
		c.lastDemands = c.lastDemands.renewed(others)
		node := admission.NewNode(object, others, c.Knowledge(f.node)).MeasuredBy(c.lastDemands.of)
		f.Verdict, f.unlisted = node.Judge(prepared), node.Unlisted(prepared)
		if !f.Refused {
			f.Verdict = node.Yield(prepared, c.nomineesFor(f.node))
		}
		if f.uncertain() && (c.onlyWarns(pod) || c.cannotWait(pod, f) != "") {
			f.Verdict = admission.Verdict{}
		}
		if f.Refused || !arriving {
			return nil
		}
		return pod
	})
	return f
}

func (c *Check) onlyWarns(pod *v1.Pod) bool {
	return c.WarnOnly || metav1.GetControllerOfNoCopy(pod) == nil
}

// HandOver is the mutating webhook.
func (c *Check) HandOver(_ context.Context, request *admissionv1.AdmissionRequest) (server.Answer, error) {
	pod, err := server.ReadPod(request)
	// Gates beside a nodeName are invalid, and must stay so.
	if err != nil || c.onlyWarns(pod) || len(pod.Spec.SchedulingGates) > 0 {
		return server.Answer{Result: server.Passed}, err
	}
	// Pod-level resources get their defaults only after the mutating webhooks.
	f := c.judge(quota.Rules{}.Pod(&v1.PodTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec}), false)
	if !f.Refused || c.cannotWait(pod, f) != "" {
		return server.Answer{Result: server.Passed}, nil
	}
	patch, err := json.Marshal(handOverPatch(pod, c.SchedulerName))
	return server.Answer{
		Result: server.HandedOver, Patch: patch,
		Warnings: []string{fmt.Sprintf("%v; it waits for that node under scheduler %s instead", f, c.SchedulerName)},
	}, err
}

// Review is the validating webhook.
func (c *Check) Review(_ context.Context, request *admissionv1.AdmissionRequest) (server.Answer, error) {
	pod, err := server.ReadPod(request)
	if err != nil {
		return server.Answer{}, err
	}
	f := c.judge(pod, !server.IsDryRun(request))
	switch {
	case !f.Refused:
		a := server.Answer{Result: server.Passed}
		for _, name := range f.unlisted {
			a.Result = server.Warned
			a.Warnings = append(a.Warnings, fmt.Sprintf("%s does not list %s, so this pod will run without it", f.node, name))
		}
		return a, nil
	case c.onlyWarns(pod):
		return server.Warning(f.String()), nil
	}
	if why := c.cannotWait(pod, f); why != "" {
		return server.Answer{Result: server.Denied, Denial: fmt.Sprintf("%v. It cannot wait as a Pending pod, because %s", f, why)}, nil
	}
	return server.Answer{Result: server.Denied, Denial: fmt.Sprintf("%v. Another pod has just taken the room; the next try will wait as a Pending pod", f)}, nil
}
