package scaleup

import (
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"headroom.internal/headroom/internal/base/names"
)

// Stage is how a pod's request for a node stands. It is the reason of the pod's condition and of an Event, and a metric's label.
type Stage string

// The stages.
const (
	// Requested means that a placeholder asks for the pod's node.
	Requested Stage = "NodeRequested"
	// Starting means that a node has registered, and cannot take the pod yet.
	Starting Stage = "NodeStarting"
	// Arrived means that the pod is bound to a new node. It is only ever an Event.
	Arrived Stage = "NodeArrived"
	// Queued means that too many nodes are being asked for.
	Queued Stage = "NodeRequestQueued"
	// LeftToAutoscaler means that the totals are short too, so that the autoscaler sees the need itself.
	LeftToAutoscaler Stage = "NodeLeftToAutoscaler"
	// NotRequested means that no new node is known to help.
	NotRequested Stage = "NodeNotRequested"
	// GaveUp means that a request has ended without a node for the pod, and that the next must wait.
	GaveUp Stage = "NodeRequestGaveUp"
	// Failed means that the API server refused a write.
	Failed Stage = "NodeRequestFailed"
)

// PendingStages are the stages that a pod's condition can show.
var PendingStages = []Stage{Requested, Starting, Queued, LeftToAutoscaler, NotRequested, GaveUp, Failed}

// Hopeful tells whether a node is coming, or will be asked for.
func (s Stage) Hopeful() bool { return s != NotRequested && s != GaveUp && s != Failed }

// TurnedOff is for a pod that an empty node would take, while no autoscaler is named.
const TurnedOff = "No autoscaler adds a node for it, since it fits by totals, unless Headroom is installed with scaleUp.autoscaler set."

// Story is what a pod is told about its request. The zero value tells nothing.
type Story struct {
	Stage Stage
	Text  string
	// Until is when a pod that has given up may ask again.
	Until time.Time
}

// StoryOf reads a pod's condition.
func StoryOf(pod *v1.Pod) Story {
	_, c := podutil.GetPodCondition(&pod.Status, names.NodeRequestCondition)
	if c == nil {
		return Story{}
	}
	return Story{Stage(c.Reason), c.Message, c.LastProbeTime.Time}
}

// Equal ignores Until, which the text has too.
func (s Story) Equal(other Story) bool { return s.Stage == other.Stage && s.Text == other.Text }

// Condition puts Until in the place of the time of the last probe, where the next leader finds it.
func (s Story) Condition(now time.Time) v1.PodCondition {
	status := v1.ConditionFalse
	if s.Stage == Requested || s.Stage == Starting {
		status = v1.ConditionTrue
	}
	return v1.PodCondition{
		Type: names.NodeRequestCondition, Status: status, Reason: string(s.Stage), Message: s.Text,
		LastTransitionTime: metav1.NewTime(now), LastProbeTime: metav1.NewTime(s.Until),
	}
}

// Arrival is the end of the story of a pod that was bound to a new node.
func Arrival(node string, protected bool) Story {
	text := "The new node " + node + " has taken the pod."
	if protected {
		text += " The pod is annotated so that the autoscaler does not evict it to save that node."
	}
	return Story{Stage: Arrived, Text: text}
}
