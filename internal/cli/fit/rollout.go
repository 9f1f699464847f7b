package fit

import (
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/words"
	"headroom.internal/headroom/internal/model/workload"
	"headroom.internal/headroom/internal/simulate"
)

// script is what the workload's controller will do. A paused Deployment is played as it would be once resumed.
func (p *plan) script(nodes []*v1.Node) *simulate.Script {
	w := *p.Workload.Workload
	if d, ok := p.Object.(*appsv1.Deployment); ok && d.Spec.Paused {
		resumed := *d
		resumed.Spec.Paused = false
		w.Plan = workload.Of(&resumed).Plan
	}
	r := simulate.Rollout{Workload: &w, Model: p.model, Current: p.current, Old: p.old}
	if p.Set != nil {
		// Its claims are named after its pods, and must not be those of another set.
		r.Stem = fmt.Sprint(p.Ref.Kind, "-", p.Set.Part, "-", p.Name)
	}
	return r.Script(nodes)
}

// judgeRollout says what the nodes make of an update that replaces pods.
func (t *trial) judgeRollout(ctx context.Context) {
	if t.live == nil || len(t.old) == 0 {
		return
	}
	if held := countHeldBack(t.played.Staying, t.old); held > 0 {
		t.note("Its partition leaves %s on the old template. They count as placed.", words.Count(held, "pod"))
	}
	// A run that quota has cut short tells nothing of the rest.
	if len(t.played.Refused) == 0 && (!t.played.Done() || !t.simulator.Complete) {
		return
	}
	course := t.played.Course(ctx)
	if t.Set != nil {
		course.Name = t.Set.Title()
		course.Doubt(!t.Set.Certain)
	}
	t.result.Rollout = answer.NewRollout(course)
}

func countHeldBack(staying, old []*v1.Pod) (n int) {
	stays := make(map[*v1.Pod]bool, len(staying))
	for _, pod := range staying {
		stays[pod] = true
	}
	for _, pod := range old {
		if stays[pod] {
			n++
		}
	}
	return n
}

// mostToDelete bounds the pods that one suggested command deletes.
const mostToDelete = 50

// noteUnreplaced tells of old pods that are down and that applying does not replace. An ordered StatefulSet waits for
// them to be ready first, even in a rollback.
func (t *trial) noteUnreplaced() {
	waits := t.Kind == workload.StatefulSet && t.Plan.AwaitsReadiness()
	if t.live == nil || t.Set != nil || !waits && t.Plan.Strategy != workload.OnDelete {
		return
	}
	_, partition, end := t.Ordinals()
	var down []string
	risk := ""
	for _, pod := range t.old {
		_, ordinal, _ := workload.Ordinal(pod.Name)
		if podutil.IsPodReady(pod) || t.Kind == workload.StatefulSet && (ordinal < partition || ordinal >= end) {
			continue
		}
		if down = append(down, pod.Name); pod.Spec.NodeName != "" {
			risk = ", which loses the data in emptyDir and ephemeral volumes"
		}
	}
	if len(down) == 0 {
		return
	}
	slices.Sort(down)
	them := words.Agree(len(down), "it", "them")
	t.note("%s %s not ready, and while that lasts the controller will not replace %s. After applying, delete %s%s: %s",
		words.AFew(down), words.Agree(len(down), "is", "are"), them, them, risk,
		t.cluster.Kubectl(t.Ref.Namespace, append([]string{"delete", "pod"}, down[:min(len(down), mostToDelete)]...)...))
}
