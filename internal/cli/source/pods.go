package source

import (
	"context"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"headroom.internal/headroom/internal/model/admission"
)

// EachPod visits the pods of a namespace that match a field selector, and tells whether it saw them all.
// The empty namespace means all of them or, for a user who may not list those, the current one.
func (c *Cluster) EachPod(ctx context.Context, namespace, fields string, visit func(*v1.Pod)) bool {
	read := Read{Resource: "pods", Namespace: namespace, Effect: "none of them is counted"}
	if namespace == "" {
		read.Effect = "only those in " + c.Namespace + " are counted, and what is free is unknown"
	}
	if Each(ctx, c, read, c.CoreV1().Pods(namespace).List, metav1.ListOptions{FieldSelector: fields}, visit) {
		return true
	}
	if namespace == "" && c.Namespace != "" {
		c.EachPod(ctx, c.Namespace, fields, visit)
	}
	return false
}

// Trim returns a pod without the bulk that bears on neither its placement, its cost nor its health.
func Trim(pod *v1.Pod) *v1.Pod {
	pod = pod.DeepCopy()
	pod.ManagedFields = nil
	delete(pod.Annotations, v1.LastAppliedConfigAnnotation)
	for c := range podutil.ContainerIter(&pod.Spec, podutil.InitContainers|podutil.Containers) {
		c.Command, c.Args, c.Env, c.EnvFrom, c.Lifecycle = nil, nil, nil, nil, nil
		c.LivenessProbe, c.ReadinessProbe, c.StartupProbe = nil, nil, nil
	}
	return pod
}

// EachEvent visits the Events that match a field selector, in a namespace or in all if it is empty.
func (c *Cluster) EachEvent(ctx context.Context, namespace, fields string, visit func(*v1.Event)) {
	read := Read{Resource: "events", Namespace: namespace, Effect: "some evidence may be missing"}
	Each(ctx, c, read, c.CoreV1().Events(namespace).List, metav1.ListOptions{FieldSelector: fields}, visit)
}

// Warning is the message of the latest Warning event about an object, of any reason if none is given.
func (c *Cluster) Warning(ctx context.Context, object metav1.Object, reason string) string {
	fields := "type=Warning,involvedObject.uid=" + string(object.GetUID())
	if reason != "" {
		fields += ",reason=" + reason
	}
	var latest *v1.Event
	c.EachEvent(ctx, object.GetNamespace(), fields, func(event *v1.Event) {
		if latest == nil || !LastSeen(event).Before(LastSeen(latest)) {
			latest = event
		}
	})
	if latest == nil {
		return ""
	}
	return latest.Message
}

// LastSeen is when an Event last happened, whichever of the two APIs wrote it.
func LastSeen(event *v1.Event) *metav1.Time {
	switch {
	case event.Series != nil:
		return &metav1.Time{Time: event.Series.LastObservedTime.Time}
	case event.LastTimestamp.IsZero():
		return &event.CreationTimestamp
	}
	return &event.LastTimestamp
}

// deletionSlack is how long after its deadline a healthy pod may take to go: its kubelet must still report and delete it.
const deletionSlack = 30 * time.Second

// StuckSince tells whether a pod should have gone by now, or is on a lost node, and since when. The node may be nil.
func (c *Cluster) StuckSince(pod *v1.Pod, node *v1.Node) (since metav1.Time, stuck bool) {
	deadline := pod.DeletionTimestamp
	switch {
	case deadline != nil && c.Now.After(deadline.Add(deletionSlack)):
		return *deadline, true
	case podutil.IsPodTerminal(pod):
		return since, false
	case node != nil && admission.Lost(node):
		_, since = State(node)
		return since, true
	case pod.Status.Phase == v1.PodUnknown:
		if ready := podutil.GetPodReadyCondition(pod.Status); ready != nil {
			return ready.LastTransitionTime, true
		}
		return pod.CreationTimestamp, true
	}
	return since, false
}
