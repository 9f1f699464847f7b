package audit

import (
	"context"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	kubeletevents "k8s.io/kubernetes/pkg/kubelet/events"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/source"
	"headroom.internal/headroom/internal/model/lessons"
)

// failedCreate is the reason that every built-in controller gives when a pod of its own is refused.
const failedCreate = "FailedCreate"

// subject is what an Event is about.
type subject = *v1.ObjectReference

// events is the little that an audit keeps of the Events.
type events struct {
	// rejections has the kubelets' own, which outlast the pods that a controller deletes.
	rejections map[types.UID]rejectionEvent
	waivers    []waiverEvent
	// waivedPods and waivedUpdatesIn tell which pods, and which namespaces' pods, bear on a waiver.
	waivedPods      sets.Set[types.UID]
	waivedUpdatesIn sets.Set[string]
	failedCreates   []timedEvent

	// The rest is added to from the pods too.
	started, rejected sets.Set[types.UID]
	// newestRunning is when each workload's newest running pod was created.
	newestRunning map[answer.Ref]time.Time
}

type timedEvent struct {
	subject subject
	at      time.Time
}

type rejectionEvent struct {
	subject subject
	node    string
	lessons.Rejection
}

type waiverEvent struct {
	timedEvent
	would   answer.Waived
	message string
}

func (a *auditor) readEvents(ctx context.Context) {
	a.events = events{rejections: map[types.UID]rejectionEvent{}, waivedPods: sets.New[types.UID](), waivedUpdatesIn: sets.New[string](),
		started: sets.New[types.UID](), rejected: sets.New[types.UID](), newestRunning: map[answer.Ref]time.Time{}}
	read := source.Read{Resource: "events", Namespace: a.scope, Effect: "deleted pods and warn mode's traces are left out"}
	source.Each(ctx, a.Cluster, read, a.CoreV1().Events(a.scope).List, metav1.ListOptions{}, func(event *v1.Event) {
		at := source.LastSeen(event)
		if a.evidence.EventsSince == nil || at.Before(a.evidence.EventsSince) {
			a.evidence.EventsSince = new(*at)
		}
		about := event.InvolvedObject
		about.Namespace = event.Namespace // An Event says nothing of another namespace, whatever its writer claims.
		a.events.add(event, timedEvent{&about, at.Time})
	})
}

func (e *events) add(event *v1.Event, timed timedEvent) {
	about := timed.subject
	waive := func(would answer.Waived) { e.waivers = append(e.waivers, waiverEvent{timed, would, event.Message}) }
	if about.Kind != "Pod" {
		switch event.Reason {
		case failedCreate:
			e.failedCreates = append(e.failedCreates, timed)
		case names.UpdateWaived:
			e.waivedUpdatesIn.Insert(about.Namespace)
			waive(answer.WaivedUpdateDenial)
		}
		return
	}
	switch event.Reason {
	case names.HoldWaived:
		e.waivedPods.Insert(about.UID)
		waive(answer.WaivedHold)
	case names.DenialWaived:
		e.waivedPods.Insert(about.UID)
		waive(answer.WaivedPodDenial)
	case kubeletevents.StartedContainer:
		e.started.Insert(about.UID)
	default:
		if r, rejected := lessons.RejectionIn(event); rejected {
			r.At = timed.at
			e.rejections[about.UID] = rejectionEvent{about, event.Source.Host, r}
		}
	}
}

// notePod keeps what the Events cannot tell of a pod that still exists.
func (a *auditor) notePod(ctx context.Context, pod *v1.Pod) {
	e := &a.events
	if _, rejected := e.rejections[pod.UID]; rejected || e.waivedPods.Has(pod.UID) {
		a.owners.ofPods[pod.UID] = a.owners.ofPod(ctx, pod)
		if pod.Status.Phase == v1.PodRunning || pod.Status.Phase == v1.PodSucceeded {
			e.started.Insert(pod.UID)
		}
	}
	if pod.Status.Phase == v1.PodRunning && e.waivedUpdatesIn.Has(pod.Namespace) {
		if owner := a.owners.ofPod(ctx, pod); pod.CreationTimestamp.After(e.newestRunning[owner]) {
			e.newestRunning[owner] = pod.CreationTimestamp.Time
		}
	}
}
