package lessons

import (
	"encoding/json"
	"fmt"
	"hash/maphash"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"headroom.internal/headroom/internal/model/admission"
)

// A DRA driver that fails to prepare a pod's devices gets the pod no rejection. The pod stays in ContainerCreating,
// and its kubelet tries again about once a minute and says so in an Event.

// Unprepared is the reason of that Event, and of the holds that follow from it.
const Unprepared = "FailedPrepareDynamicResources"

const (
	// StrandedSpan is how long one Event shows that a pod still fails. A kubelet may repeat it as seldom as every five minutes.
	StrandedSpan = 15 * time.Minute
	// longestDriverWait caps the wait of a driver that fails pod after pod, unless the configured cap is longer.
	longestDriverWait = time.Hour
)

// driverForm leaves out the failures that are no driver's, such as a claim that the pod may not use.
var driverForm = regexp.MustCompile(`(?s)^(?:\(combined from similar events\): )?Failed to prepare dynamic resources: (?:prepare dynamic resources: )?` +
	`(NodePrepareResources[: ].*|DRA driver \S+ is not registered)$`)

// DriverFailure returns what the kubelet said of the driver, if the message of an Unprepared Event blames one.
func DriverFailure(message string) (string, bool) { return capture(driverForm, message) }

// AwaitsDevices tells whether a pod with DRA claims is on a node and has no sandbox yet, which its devices must precede.
func AwaitsDevices(pod *v1.Pod) bool {
	return admission.HasClaims(pod) && pod.Spec.NodeName != "" && pod.DeletionTimestamp == nil && !podutil.IsPodTerminal(pod) && !hasSandbox(pod)
}

// Prepared tells whether a pod has DRA claims, and its kubelet has got past preparing them.
func Prepared(pod *v1.Pod) bool { return admission.HasClaims(pod) && hasSandbox(pod) }

// PreparedSince tells whether a pod's devices were prepared after its kubelet had admitted another pod.
func PreparedSince(pod, other *v1.Pod) bool {
	_, ready := podutil.GetPodCondition(&pod.Status, v1.PodReadyToStartContainers)
	return Prepared(pod) && ready != nil && other.Status.StartTime != nil && ready.LastTransitionTime.After(other.Status.StartTime.Time)
}

func hasSandbox(pod *v1.Pod) bool {
	if _, ready := podutil.GetPodCondition(&pod.Status, v1.PodReadyToStartContainers); ready != nil {
		return ready.Status == v1.ConditionTrue
	}
	return pod.Status.Phase == v1.PodRunning
}

// A DeviceKind is a DeviceClass with the configuration that a claim gives its driver. A configuration
// that the driver refuses thus says nothing of the claims that have another.
type DeviceKind string

// ClassKind is the kind of a class that no claim configures, as for an extended resource.
func ClassKind(class string) DeviceKind { return DeviceKind(class) }

// KindsOf lists what a claim asks for.
func KindsOf(claim *resourcev1.ResourceClaim) (kinds []DeviceKind) {
	configured := ""
	if config := claim.Spec.Devices.Config; len(config) > 0 {
		encoded, _ := json.Marshal(config) // API types always encode.
		configured = fmt.Sprintf("#%x", maphash.Bytes(shapeSeed, encoded))
	}
	for _, request := range claim.Spec.Devices.Requests {
		var classes []string
		if request.Exactly != nil {
			classes = append(classes, request.Exactly.DeviceClassName)
		}
		for _, choice := range request.FirstAvailable {
			classes = append(classes, choice.DeviceClassName)
		}
		kinds = append(kinds, DeviceKind(strings.Join(slices.Compact(classes), "|")+configured))
	}
	return kinds
}

// WithDevices gives the pod the kinds of DRA device that it asks for, which only its claims can tell.
func (p *Pod) WithDevices(kinds []DeviceKind) *Pod {
	with := *p
	with.deviceKinds = slices.Compact(slices.Sorted(slices.Values(kinds)))
	return &with
}

// strandedPod is a pod whose devices a driver still fails to prepare.
type strandedPod struct {
	failedAt time.Time
	// excused is set once the driver has prepared another pod, so that this one's trouble is its own.
	excused bool
}

// LearnUnprepared records that a driver has failed to prepare a pod's devices. It may be told of one pod again and again.
// The kubelet's words cannot tell a broken driver from a bad claim, so the lesson holds only that namespace's pods.
func (b *Book) LearnUnprepared(pod *Pod, message string, at time.Time, backoff Backoff) {
	if len(pod.deviceKinds) == 0 {
		return
	}
	uid := pod.object.UID
	l := &lesson{
		topic:  topic{kind: driverLesson, namespace: pod.object.Namespace, name: fmt.Sprint(pod.deviceKinds)},
		reason: Unprepared, message: message, learnt: at, deviceKinds: pod.deviceKinds, stranded: map[types.UID]*strandedPod{},
		firstWait: backoff.Initial,
		informed:  true, // An agent's facts say nothing of drivers.
	}
	if known := b.on(l.topic); known != nil {
		if repeated := known.stranded[uid]; repeated != nil {
			repeated.failedAt = at
			return
		}
		maps.Copy(l.stranded, known.stranded)
	}
	l.stranded[uid] = &strandedPod{failedAt: at}
	b.renew(l, backoff.Initial, backoff)
	// One pod may have drawn a single bad device. More point to the driver, which the kubelet's retries test at no cost,
	// while each probe that fails is stranded for good. So probes become rare.
	if failing := l.failing(); failing > 1 {
		l.wait = max(backoff.Max, min(backoff.Max<<min(failing-2, 12), longestDriverWait))
		l.until = at.Add(l.wait)
	}
}

// PodPrepared records that a pod's devices have been prepared, which disproves the lessons that cover it.
func (b *Book) PodPrepared(pod *Pod) (eased bool) {
	return b.update(func(l *lesson) change {
		if l.stranded[pod.object.UID] == nil && (l.kind != driverLesson || !l.covers(pod)) {
			return unchanged
		}
		if delete(l.stranded, pod.object.UID); len(l.stranded) == 0 {
			return dropped
		}
		// The lesson stays, holding nobody, so that the next failure of these pods is not taken for news.
		for _, other := range l.stranded {
			other.excused = true
		}
		l.disproved, l.wait, l.probe = true, 0, ""
		return loosened
	})
}

// AsksForAll tells whether one pod's failure bears on another, given the kinds that each asks for.
// The kubelet does not say which of a pod's drivers failed, so the other must ask for them all.
func AsksForAll(other, failed []DeviceKind) bool {
	return len(failed) > 0 && !slices.ContainsFunc(failed, func(kind DeviceKind) bool { return !slices.Contains(other, kind) })
}

// failing counts the pods that have been stranded since the driver last worked.
func (l *lesson) failing() (count int) {
	for _, pod := range l.stranded {
		if !pod.excused {
			count++
		}
	}
	return count
}

// shorten follows the loss of a stranded pod. Its replacement must not take its place at once, but a long wait has lost its grounds.
func (l *lesson) shorten(now time.Time) {
	if l.failing() <= 1 {
		l.wait, l.until = l.firstWait, now.Add(l.firstWait)
	}
}

// forgetStranded drops the pods of which the kubelet has long said nothing, and reports whether there were any.
func (l *lesson) forgetStranded(now time.Time) bool {
	before := len(l.stranded)
	maps.DeleteFunc(l.stranded, func(_ types.UID, pod *strandedPod) bool { return now.Sub(pod.failedAt) > StrandedSpan })
	if len(l.stranded) == before {
		return false
	}
	if now.Before(l.until) {
		l.shorten(now)
	}
	return true
}
