package source

import (
	"context"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// CreateFailures are the Events in which controllers say that they could not create something.
type CreateFailures struct {
	cluster   *Cluster
	namespace string
	// latest is nil until the Events have been read.
	latest map[failedObject]*v1.Event
}

// failedObject has the Event's own namespace, since an Event can name the UID of another tenant's object.
type failedObject struct {
	namespace string
	uid       types.UID
}

// CreateFailures reads those of a namespace, or of all if it is empty, when it is first asked.
func (c *Cluster) CreateFailures(namespace string) *CreateFailures {
	return &CreateFailures{cluster: c, namespace: namespace}
}

// Latest is nil if there is no such Event about the object.
func (f *CreateFailures) Latest(ctx context.Context, object metav1.Object) *v1.Event {
	if f.latest == nil {
		f.latest = map[failedObject]*v1.Event{}
		read := Read{Resource: "events", Namespace: f.namespace, Effect: "some evidence may be missing"}
		options := metav1.ListOptions{FieldSelector: "type=Warning,reason=FailedCreate"}
		Each(ctx, f.cluster, read, f.cluster.CoreV1().Events(f.namespace).List, options, func(event *v1.Event) {
			key := failedObject{event.Namespace, event.InvolvedObject.UID}
			if known := f.latest[key]; known == nil || !LastSeen(event).Before(LastSeen(known)) {
				f.latest[key] = event
			}
		})
	}
	return f.latest[failedObject{object.GetNamespace(), object.GetUID()}]
}
