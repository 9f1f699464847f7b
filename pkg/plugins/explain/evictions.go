package explain

import (
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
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

// evictions counts the times that a preemptor's room went to a lower pod of another scheduler. The stock scheduler
// knows only its own nominations, so it puts a victim's replacement back into the room that was cleared.
type evictions struct {
	// clearing is the node of the round that is under way. A bind that is called off clears the pod's own nomination.
	clearing string
	// lostOn is the node of the last round that was lost, and rivals are the lower pods that it had then.
	lostOn string
	rivals sets.Set[types.UID]
	lost   int
	lostAt time.Time
}

// giveUp is called at each failed attempt, and tells whether the pod must evict nobody in it.
func (e *evictions) giveUp(pod *v1.Pod, snapshot fwk.NodeInfoLister, now time.Time) bool {
	if e.lost >= mostLostRounds {
		if now.Sub(e.lostAt) < evictionPause {
			return true
		}
		*e = evictions{}
	}
	if nominated := pod.Status.NominatedNodeName; nominated != "" {
		e.clearing = nominated
	}
	node, err := snapshot.Get(e.clearing)
	if err != nil || slices.ContainsFunc(node.GetPods(), func(info fwk.PodInfo) bool { return admission.Victim(info.GetPod()) }) {
		return false
	}
	// The victims have gone and the pod still has no room, so the round is over.
	if rivals := rivalsOn(node, pod); !e.rivals.IsSuperset(rivals) {
		e.lostOn, e.rivals, e.lost, e.lostAt = e.clearing, rivals, e.lost+1, now
	}
	e.clearing = ""
	return e.lost >= mostLostRounds
}

func rivalsOn(node fwk.NodeInfo, preemptor *v1.Pod) sets.Set[types.UID] {
	rivals := sets.New[types.UID]()
	for _, info := range node.GetPods() {
		pod := info.GetPod()
		if corev1helpers.PodPriority(pod) < corev1helpers.PodPriority(preemptor) && pod.Spec.SchedulerName != preemptor.Spec.SchedulerName {
			rivals.Insert(pod.UID)
		}
	}
	return rivals
}
