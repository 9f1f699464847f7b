package message

import (
	"fmt"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/model/lessons"
	"headroom.internal/headroom/internal/model/refusal"
)

// Refusal puts one node's refusal into words. Given all its refusals, it adds the other resources that are short there,
// so that the user does not mend one only to meet the next.
func Refusal(r refusal.Refusal, node string, all ...refusal.Refusal) string {
	remedy := r.Remedy()
	if i := slices.IndexFunc(all, func(other refusal.Refusal) bool { return other.Lasting }); i >= 0 && r.Resource != "" {
		remedy = all[i].Remedy()
	}
	return advise(Details(r, node, all...), Help(remedy))
}

// Details is Refusal without the remedy.
func Details(r refusal.Refusal, node string, all ...refusal.Refusal) string {
	text, told := r.Detail(node), []v1.ResourceName{r.Resource}
	for _, other := range all {
		if other.Resource != "" && !slices.Contains(told, other.Resource) && len(told) < mostShortages {
			detail := other.Detail(node)
			if rest, ofPod := strings.CutPrefix(detail, "needs "); ofPod {
				detail = "it needs " + rest
			}
			text, told = text+". Also, "+detail, append(told, other.Resource)
		}
	}
	return text
}

// Hold puts one node's lesson into words, with what happens next.
func Hold(hold lessons.Hold, node string) string {
	switch hold.Reason {
	case lessons.Unreported:
		return Lesson(hold, node)
	case lessons.Unprepared:
		return Lesson(hold, node) + " " + MendDriver.sentence()
	}
	return Lesson(hold, node) + " It is tried there again when the node changes, or after a wait."
}

// Lesson says what one node's kubelet has rejected.
func Lesson(hold lessons.Hold, node string) string {
	if hold.Reason == lessons.Unreported {
		return "A pod like this just ended on " + node + " before it started; waiting for the kubelet's reason."
	}
	if hold.Reason == lessons.Unprepared {
		return "A DRA driver on " + node + " failed to prepare the devices of a pod like this: " + quote(hold.Message) + "."
	}
	text := "The kubelet of " + node + " rejected a pod like this with " + hold.Reason + ": " + quote(hold.Message)
	var ports []string
	for _, port := range hold.Ports {
		ports = append(ports, fmt.Sprintf("%d/%s", port.HostPort, port.Protocol))
	}
	if len(ports) > 0 {
		text += "; on the host it needs port " + list(ports)
	}
	if hold.Resource != "" {
		text += "; by that account it " + refusal.Refusal{Cause: refusal.Shortage,
			Resource: hold.Resource, Needed: hold.Needed, Free: hold.Free}.Detail(node)
	}
	return text + "."
}

// GaveUpEvicting explains why a preemptor has stopped.
func GaveUpEvicting(node string, rounds int, pause time.Duration) string {
	return advise(fmt.Sprintf("The pod evicts nobody for %d minutes, because %d times the room that it cleared, last on %s, "+
		"went to another scheduler's pod of lower priority", int(pause.Minutes()), rounds, node),
		UseOneScheduler)
}

// Member names the member of a pod group that has no node, when so many others would have one.
func Member(name string, placed int) string {
	if placed == 0 {
		return "Member " + name + " has no node."
	}
	return fmt.Sprintf("Member %s has no node beside the %d that would have one.", name, placed)
}

// Split is what a pod is told that a best-effort kubelet will not align.
func Split(zones uint64, node string) string {
	return "The pod will be split over NUMA " + refusal.Place(zones, node) + ", whose kubelet cannot align it. To have such a pod wait instead, annotate it with " +
		names.PolicyAnnotation + ": restricted."
}
