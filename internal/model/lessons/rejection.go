package lessons

import (
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"

	"headroom.internal/headroom/internal/model/refusal"
)

// rejectedPrefix begins the message of a rejected pod. The reason alone proves nothing: a real eviction is also "Evicted".
const rejectedPrefix = "Pod was rejected: "

// statusDelay is the longest that a kubelet is expected to take to report a verdict.
const statusDelay = 10 * time.Second

// Rejection is a kubelet's account of a pod that it did not admit.
type Rejection struct {
	Reason string
	// Message is the kubelet's own, without its fixed prefix.
	Message string
	// At is when the kubelet reported it, to the second.
	At time.Time
	// RanBefore marks a pod that had been admitted, and failed admission when its kubelet restarted.
	// It is inferred from timestamps; a caller that saw the pod's previous state knows better.
	RanBefore bool
}

// RejectionOf returns the rejection that ended a pod, if one did. Keep the pod's managedFields: they date it.
func RejectionOf(pod *v1.Pod) (Rejection, bool) {
	message, rejected := strings.CutPrefix(pod.Status.Message, rejectedPrefix)
	if !rejected || pod.Status.Phase != v1.PodFailed {
		return Rejection{}, false
	}
	started := pod.CreationTimestamp.Time
	if pod.Status.StartTime != nil {
		started = pod.Status.StartTime.Time
	}
	r := Rejection{Reason: pod.Status.Reason, Message: message, At: reportedAt(pod, started)}
	r.RanBefore = r.At.Sub(started) > statusDelay ||
		slices.ContainsFunc(slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses), func(c v1.ContainerStatus) bool { return c.ContainerID != "" })
	return r, true
}

// admissionReasons are the kubelet's, but for those that start with OutOf, and for Evicted, which a real eviction has too.
var admissionReasons = []string{
	refusal.ReasonTopologyAffinity, refusal.ReasonSMTAlignment, refusal.ReasonEmptySharedPool, refusal.ReasonUnexpected, "NodePorts", "NodeAffinity", "NodeName",
	"TaintToleration", "PodFeatureUnsupported", "NodeShutdown", "PodOSNotSupported", "PodOSSelectorNodeLabelDoesNotMatch", "SysctlForbidden",
	"SupplementalGroupsPolicyNotSupported", "PodLevelResourcesNotSupported", "AppArmor", "InvalidNodeInfo", "VolumeAttachmentLimitExceeded",
}

// RejectionIn returns the reason and the message of a kubelet's Event that reports a rejection.
func RejectionIn(event *v1.Event) (Rejection, bool) {
	rejects := slices.Contains(admissionReasons, event.Reason) || strings.HasPrefix(event.Reason, "OutOf") ||
		event.Reason == "Evicted" && strings.HasPrefix(event.Message, "The node had condition")
	return Rejection{Reason: event.Reason, Message: event.Message}, rejects && event.Type == v1.EventTypeWarning && event.Source.Component == "kubelet"
}

// reportedAt finds the write that set the phase, since a rejection leaves no condition to date it by.
func reportedAt(pod *v1.Pod, otherwise time.Time) time.Time {
	for _, entry := range slices.Backward(pod.ManagedFields) {
		if entry.Subresource == "status" && entry.Time != nil && entry.FieldsV1 != nil &&
			strings.Contains(entry.FieldsV1.GetRawString(), `"f:phase"`) {
			return entry.Time.Time
		}
	}
	return otherwise
}
