package explain

import (
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	fwk "k8s.io/kube-scheduler/framework"

	"headroom.internal/headroom/internal/model/admission"
)

const (
	// mostLostRounds is how often a pod may clear room and lose it before it stops evicting.
	mostLostRounds = 3
	// evictionPause is how long it then evicts nobody.
	evictionPause = 30 * time.Minute
)

// evictions counts the times that a preemptor's room was taken by a newer pod of lower priority. The stock scheduler
// knows only its own nominations, so it puts a victim's replacement back into the room that was cleared.
type evictions struct {
	// node is where the pod was last nominated. A bind that is called off clears the pod's own field.
	node string
	// taker is the pod that took the room in the last round that was counted.
	taker  types.UID
	lost   int
	gaveUp time.Time
}

// giveUp is called at each failed attempt, and tells whether the pod must evict nobody in it.
func (e *evictions) giveUp(pod *v1.Pod, snapshot fwk.NodeInfoLister, now time.Time) bool {
	if e.lost >= mostLostRounds {
		if now.Sub(e.gaveUp) < evictionPause {
			return true
		}
		*e = evictions{taker: e.taker}
	}
	if nominated := pod.Status.NominatedNodeName; nominated != "" {
		e.node = nominated
	}
	node, err := snapshot.Get(e.node)
	if err != nil {
		return false
	}
	if taker := takerOn(node, pod); taker != "" && taker != e.taker {
		e.taker, e.lost, e.gaveUp = taker, e.lost+1, now
	}
	return e.lost >= mostLostRounds
}

// takerOn returns the newest pod of lower priority that was created after the preemptor, once the victims have gone.
func takerOn(node fwk.NodeInfo, preemptor *v1.Pod) types.UID {
	if slices.ContainsFunc(node.GetPods(), func(info fwk.PodInfo) bool { return admission.Victim(info.GetPod()) }) {
		return ""
	}
	var newest *v1.Pod
	for _, info := range node.GetPods() {
		pod := info.GetPod()
		if corev1helpers.PodPriority(pod) < corev1helpers.PodPriority(preemptor) && !pod.CreationTimestamp.Before(&preemptor.CreationTimestamp) &&
			(newest == nil || newest.CreationTimestamp.Before(&pod.CreationTimestamp)) {
			newest = pod
		}
	}
	if newest == nil {
		return ""
	}
	return newest.UID
}
