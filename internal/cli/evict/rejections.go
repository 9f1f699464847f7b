package evict

import (
	"context"
	"fmt"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"headroom.internal/headroom/internal/cli/words"
	"headroom.internal/headroom/internal/model/lessons"
)

// attempt is one controller's pods on one node.
type attempt struct {
	controller types.UID
	node       string
}

// pastRejection warns if the last that a node's kubelet did with a pod of the same controller was to reject it.
// The cause may be one that no simulation sees, such as a failing device.
func (d *drain) pastRejection(ctx context.Context, pod *v1.Pod, node string) string {
	if d.rejections[pod.Namespace] == nil {
		d.rejections[pod.Namespace] = d.standingRejections(ctx, pod.Namespace)
	}
	r, rejected := d.rejections[pod.Namespace][attempt{metav1.GetControllerOfNoCopy(pod).UID, node}]
	if !rejected {
		return ""
	}
	return fmt.Sprintf("It fits on %s, but that kubelet rejected a pod like it with %s %s ago, and may do so again. The kubelet said: %s",
		node, r.Reason, words.Span(r.At, d.Now), r.Message)
}

// standingRejections are the latest of each attempt, unless a newer pod has run there since.
func (d *drain) standingRejections(ctx context.Context, namespace string) map[attempt]lessons.Rejection {
	latest := map[attempt]lessons.Rejection{}
	inPhase := func(phase v1.PodPhase, visit func(*v1.Pod, attempt)) {
		d.EachPod(ctx, namespace, "status.phase="+string(phase), func(pod *v1.Pod) {
			if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
				visit(pod, attempt{owner.UID, pod.Spec.NodeName})
			}
		})
	}
	inPhase(v1.PodFailed, func(pod *v1.Pod, key attempt) {
		if r, rejected := lessons.RejectionOf(pod); rejected && !r.RanBefore && r.At.After(latest[key].At) {
			latest[key] = r
		}
	})
	if len(latest) > 0 {
		inPhase(v1.PodRunning, func(pod *v1.Pod, key attempt) {
			if pod.CreationTimestamp.After(latest[key].At) {
				delete(latest, key)
			}
		})
	}
	return latest
}
