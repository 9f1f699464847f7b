package source

import (
	"context"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Failures are the Events in which controllers say that they could not create or delete something.
type Failures struct {
	cluster   *Cluster
	namespace string
	// latest has the reasons whose Events have been read.
	latest map[string]map[failedObject]*v1.Event
}

// failedObject has the Event's own namespace, since an Event can name the UID of another tenant's object.
type failedObject struct {
	namespace string
	uid       types.UID
}

// Failures reads those of a namespace, or of all if it is empty, when it is first asked.
func (c *Cluster) Failures(namespace string) *Failures {
	return &Failures{cluster: c, namespace: namespace, latest: map[string]map[failedObject]*v1.Event{}}
}

// Latest is nil if there is no Event of that reason, FailedCreate or FailedDelete, about the object.
func (f *Failures) Latest(ctx context.Context, object metav1.Object, reason string) *v1.Event {
	latest := f.latest[reason]
	if latest == nil {
		latest = map[failedObject]*v1.Event{}
		f.latest[reason] = latest
		f.cluster.EachEvent(ctx, f.namespace, "type=Warning,reason="+reason, func(event *v1.Event) {
			key := failedObject{event.Namespace, event.InvolvedObject.UID}
			if known := latest[key]; known == nil || !LastSeen(event).Before(LastSeen(known)) {
				latest[key] = event
			}
		})
	}
	return latest[failedObject{object.GetNamespace(), object.GetUID()}]
}
