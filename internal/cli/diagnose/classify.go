// Package diagnose says why pods are not running, and what to do about it.
package diagnose

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	v1helper "k8s.io/kubernetes/pkg/apis/core/v1/helper"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/source"
	"headroom.internal/headroom/internal/cli/words"
	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/model/lessons"
	"headroom.internal/headroom/internal/model/scaleup"
)

const (
	// schedulerPatience is how long a working scheduler may take to look at a pod.
	schedulerPatience = 10 * time.Second
	// crashMemory is how long a restarted container must run before the kubelet forgets its crashes.
	crashMemory = 10 * time.Minute
)

// symptom is what one pod shows at a glance. Pods with equal symptoms are explained together.
type symptom struct {
	// cause is empty for a healthy pod.
	cause answer.Cause
	// detail tells symptoms of one cause apart: a kubelet's reason, a container, a scheduler.
	detail string
}

// classify reads nothing but RuntimeClasses, and the Events of pods that wait for DRA devices. The node may be nil.
func classify(ctx context.Context, c *source.Cluster, pod *v1.Pod, node *v1.Node) symptom {
	if scaleup.IsPlaceholder(pod) {
		return symptom{} // It is pending by design.
	}
	if _, stuck := c.StuckSince(pod, node); stuck {
		if len(pod.Finalizers) > 0 && podutil.IsPodTerminal(pod) {
			return symptom{answer.Stuck, strings.Join(pod.Finalizers, ",")}
		}
		return symptom{answer.Stuck, pod.Spec.NodeName}
	}
	if r, rejected := lessons.RejectionOf(pod); rejected {
		if r.RanBefore {
			return symptom{answer.RejectedAfterRestart, r.Reason}
		}
		return symptom{answer.Rejected, r.Reason}
	}
	if pod.Status.Phase == v1.PodSucceeded {
		return classifySucceeded(pod)
	}
	if pod.DeletionTimestamp != nil {
		return symptom{answer.NotReady, terminating}
	}
	if killed := oomKilled(pod, c.Now); killed != nil {
		return symptom{answer.OOMKilled, killed.Name}
	}
	if pod.Status.Phase == v1.PodFailed {
		return symptom{answer.Failed, pod.Status.Reason}
	}
	if pod.Spec.NodeName == "" {
		return classifyPending(pod, c.Now)
	}
	if r, unmet := unmetByRuntime(ctx, c, pod, node); unmet {
		return symptom{answer.RuntimeUnsupported, string(r.Cause)}
	}
	if c.DriverFailure(ctx, pod) != "" {
		return symptom{answer.DevicesNotPrepared, pod.Spec.NodeName}
	}
	if missing := unlisted(pod, node); len(missing) > 0 {
		return symptom{answer.ResourceNotListed, string(missing[0])}
	}
	if !podutil.IsPodReady(pod) {
		reason := ""
		if waiting := firstWaiting(pod); waiting != nil {
			reason = waiting.State.Waiting.Reason
		}
		return symptom{answer.NotReady, reason}
	}
	if resize := stuckResize(pod); resize != nil {
		return symptom{answer.ResizeStuck, resize.Reason}
	}
	return symptom{}
}

// terminating is the detail of a pod that is being deleted and is not overdue.
const terminating = "Terminating"

// completed is the detail of a pod that was meant to run for ever, and that its kubelet stopped.
const completed = "shown as Completed"

// classifySucceeded sees through a kubelet that stops a pod: if the containers exit with 0, it drops its own reason.
func classifySucceeded(pod *v1.Pod) symptom {
	switch {
	case pod.Spec.RestartPolicy != v1.RestartPolicyAlways || pod.DeletionTimestamp != nil:
		return symptom{}
	case disruption(pod) != "":
		return symptom{answer.Failed, completed}
	}
	// An eviction and a shutdown leave a condition. What remains is the admission that follows a restart.
	return symptom{answer.RejectedAfterRestart, completed}
}

func disruption(pod *v1.Pod) string {
	if _, condition := podutil.GetPodCondition(&pod.Status, v1.DisruptionTarget); condition != nil && condition.Status == v1.ConditionTrue {
		return cmp.Or(condition.Message, condition.Reason)
	}
	return ""
}

func classifyPending(pod *v1.Pod, now time.Time) symptom {
	switch {
	case len(pod.Spec.SchedulingGates) > 0:
		return symptom{answer.Gated, pod.Spec.SchedulingGates[0].Name}
	case schedulerSaid(pod) == "" && now.Sub(pod.CreationTimestamp.Time) > schedulerPatience:
		return symptom{answer.NoScheduler, pod.Spec.SchedulerName}
	}
	return symptom{cause: answer.Unschedulable}
}

// schedulerSaid is empty if no scheduler has looked at the pod.
func schedulerSaid(pod *v1.Pod) string {
	if _, condition := podutil.GetPodCondition(&pod.Status, v1.PodScheduled); condition != nil && condition.Reason != v1.PodReasonSchedulingGated {
		return cmp.Or(condition.Message, condition.Reason)
	}
	return ""
}

func statuses(pod *v1.Pod) []v1.ContainerStatus {
	return slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
}

// oomKilled finds a container whose latest end was for lack of memory, and that has not run for long since.
func oomKilled(pod *v1.Pod, now time.Time) *v1.ContainerStatus {
	for _, status := range statuses(pod) {
		end := cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated)
		recovered := status.State.Running != nil && now.Sub(status.State.Running.StartedAt.Time) > crashMemory
		if end != nil && end.Reason == "OOMKilled" && !recovered {
			return &status
		}
	}
	return nil
}

func firstWaiting(pod *v1.Pod) *v1.ContainerStatus {
	for _, status := range statuses(pod) {
		if status.State.Waiting != nil {
			return &status
		}
	}
	return nil
}

// unlisted returns the extended resources that a pod asks for and its node does not list.
func unlisted(pod *v1.Pod, node *v1.Node) []v1.ResourceName {
	if node == nil || !asksForDevices(pod) {
		return nil
	}
	return admission.NewNode(node, nil, admission.Knowledge{}).Unlisted(admission.NewPod(pod), admission.BoundPolicy(pod))
}

func asksForDevices(pod *v1.Pod) bool {
	for container := range podutil.ContainerIter(&pod.Spec, podutil.InitContainers|podutil.Containers) {
		for name := range container.Resources.Requests {
			if v1helper.IsExtendedResourceName(name) {
				return true
			}
		}
	}
	return false
}

// headline says what the symptom is, after a count of pods.
func (s symptom) headline(count int) string {
	is, was := words.Agree(count, "is", "are"), words.Agree(count, "was", "were")
	var text string
	switch s.cause {
	case answer.Stuck:
		text = is + " stuck in Terminating or on a lost node"
	case answer.Rejected:
		text = fmt.Sprintf("%s rejected by a kubelet (%s)", was, s.detail)
	case answer.RejectedAfterRestart:
		text = fmt.Sprintf("%s failed by a kubelet that restarted (%s)", was, s.detail)
	case answer.OOMKilled:
		text = fmt.Sprintf("%s OOM-killed, in container %s", is, s.detail)
	case answer.Failed:
		text = strings.TrimSuffix("failed ("+s.detail+")", " ()")
	case answer.ResizeStuck:
		text = fmt.Sprintf("%s stuck in a resize (%s)", is, s.detail)
	case answer.Gated:
		text = fmt.Sprintf("%s held by the scheduling gate %s", is, s.detail)
	case answer.NoScheduler:
		text = fmt.Sprintf("%s waiting for the scheduler %q, which has not answered", is, s.detail)
	case answer.Unschedulable:
		text = is + " Pending, with no node"
	case answer.ResourceNotListed:
		text = fmt.Sprintf("%s on a node that does not list %s", is, s.detail)
	case answer.RuntimeUnsupported:
		text = fmt.Sprintf("%s on a node whose runtime cannot start %s (%s)", is, words.Agree(count, "it", "them"), s.detail)
	case answer.DevicesNotPrepared:
		text = fmt.Sprintf("%s stranded on %s, where a DRA driver fails to prepare %s devices", is, s.detail, words.Agree(count, "its", "their"))
	default:
		text = strings.TrimSuffix(is+" not ready ("+s.detail+")", " ()")
	}
	return words.Count(count, "pod") + " " + text
}

// urgency orders causes: first those that are the root of others.
var urgency = []answer.Cause{
	answer.NodeDown, answer.Stuck, answer.Rejected, answer.RefusedByQuota, answer.RefusedByLimitRange, answer.WrongRevision, answer.NoScheduler,
	answer.DevicesNotPrepared, answer.Unschedulable, answer.OOMKilled, answer.RejectedAfterRestart, answer.RuntimeUnsupported, answer.ResourceNotListed, answer.NotCreated,
	answer.NotUpdated, answer.NodePressure, answer.QuotaFull, answer.NotReady, answer.ResizeStuck, answer.Gated, answer.Failed, answer.HiddenStaticPods,
}

func compareCauses(a, b answer.Cause) int { return slices.Index(urgency, a) - slices.Index(urgency, b) }
