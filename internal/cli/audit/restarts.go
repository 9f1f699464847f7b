package audit

import (
	"context"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/source"
	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/model/message"
)

// A restart fails a pod that no longer suits its node, or that comes too late for the room. Either shows while
// the pods stream past, so only the nodes on which it does need their pods kept.

func running(pod *v1.Pod) bool {
	return pod.Status.Phase == v1.PodRunning && pod.DeletionTimestamp == nil
}

// noteMisfit marks a node that would not take the pod back even if it were alone there. The node may be nil.
func (a *auditor) noteMisfit(ctx context.Context, pod *v1.Pod, node *v1.Node) {
	if node != nil && running(pod) && len(admission.NewNode(node, []*v1.Pod{pod}, a.Standing(ctx, node.Name).Knowledge).Readmit()) > 0 {
		a.closerLook.Insert(node.Name)
	}
}

// noteOverfull marks the nodes whose pods take more than there is.
func (a *auditor) noteOverfull(census *source.Census) {
	for _, node := range census.Nodes {
		counted := node.Admission()
		for name, requested := range counted.Requested() {
			if allocatable, listed := counted.Allocatable(name); listed && requested > allocatable {
				a.closerLook.Insert(node.Name)
			}
		}
	}
}

func (a *auditor) addRestartRisks(ctx context.Context, nodes map[string]*admission.Node) {
	for _, name := range slices.Sorted(maps.Keys(nodes)) {
		for _, casualty := range nodes[name].Readmit() {
			pod, r := casualty.Pod, casualty.Refusal
			if !a.covers(pod) || !running(pod) {
				continue
			}
			entry := a.of(a.owners.ofPod(ctx, pod))
			i := slices.IndexFunc(entry.Restart, func(risk answer.RestartRisk) bool { return risk.Reason == r.Reason })
			if i < 0 {
				i, entry.Restart = len(entry.Restart), append(entry.Restart, answer.RestartRisk{Reason: r.Reason, Explanation: message.Refusal(r, name)})
			}
			entry.Restart[i].Pods = append(entry.Restart[i].Pods, pod.Name)
		}
	}
}
