package diagnose

import (
	"k8s.io/apimachinery/pkg/util/intstr"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/source"
	"headroom.internal/headroom/internal/model/workload"
)

// withoutSurge is the workload as allowUnavailable leaves it. It is nil for one that never starts a new pod beside an old one.
func withoutSurge(w *workload.Workload) *workload.Workload {
	if w.Plan.Strategy != workload.Rolling || w.Kind != workload.Deployment && w.Kind != workload.DaemonSet {
		return nil
	}
	eased := *w
	eased.Plan.Surge, eased.Plan.Unavailable = intstr.FromInt32(0), intstr.FromInt32(1)
	if eased.Plan == w.Plan {
		return nil
	}
	return &eased
}

func (q *inquiry) allowUnavailable(w *source.Workload) answer.Advice {
	field, risk := "strategy", "It runs one pod short during each update."
	switch {
	case w.Kind == workload.DaemonSet:
		field, risk = "updateStrategy", "Each node in turn is without its pod for a moment."
	case w.Replicas == 1:
		risk = "It is down from when its only pod stops until the new one is ready."
	}
	return answer.AllowUnavailable.Advise("Set maxUnavailable to 1 and maxSurge to 0, so that an old pod goes first and leaves its room to the new one.",
		q.kubectl("patch", w.Ref(), "--type=merge", "-p", `{"spec":{"`+field+`":{"rollingUpdate":{"maxSurge":0,"maxUnavailable":1}}}}`)).Risking(risk)
}
