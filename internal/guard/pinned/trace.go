package pinned

import (
	"context"

	admissionv1 "k8s.io/api/admission/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/guard/server"
)

// trace records what warn mode did not do to a controller's pod. The answer's warning goes only to that controller,
// and it may delete a rejected pod, so the Event goes on both.
func (c *Check) trace(ctx context.Context, request *admissionv1.AdmissionRequest, pod *v1.Pod, f fate) {
	if f.waived == "" || server.IsDryRun(request) {
		return
	}
	reason, text := names.HoldWaived, "The guard would have made the pod wait for its node, but is in warn mode: "+f.waived+"."
	if why := c.cannotWait(pod, f); why != "" {
		reason, text = names.DenialWaived, "The guard would have denied the pod, but is in warn mode: "+f.waived+". It cannot wait as a Pending pod, because "+why+"."
	}
	klog.FromContext(ctx).Info("Warn mode let a pinned pod through", "pod", klog.KRef(request.Namespace, pod.Name), "reason", reason, "message", text)
	self := metav1.OwnerReference{APIVersion: v1.SchemeGroupVersion.String(), Kind: "Pod", Name: pod.Name, UID: pod.UID}
	for _, o := range []metav1.OwnerReference{self, *metav1.GetControllerOfNoCopy(pod)} {
		c.Events.Event(&v1.ObjectReference{APIVersion: o.APIVersion, Kind: o.Kind, Namespace: request.Namespace, Name: o.Name, UID: o.UID},
			v1.EventTypeWarning, reason, text)
	}
}
