package rejectionbackoff

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/model/lessons"
	"headroom.internal/headroom/internal/model/refusal"
	"headroom.internal/headroom/internal/scheduler/cluster"
	"headroom.internal/headroom/internal/scheduler/metrics"
	"headroom.internal/headroom/internal/state/rejections"
	"headroom.internal/headroom/internal/state/stock"
)

// startLearning runs on standby replicas too, so that they take over with the lessons learnt.
func (p *plugin) startLearning(ctx context.Context, backoff lessons.Backoff) {
	profile, filters := p.Handle.ProfileName(), stock.Of(p.Handle)
	p.memory = rejections.NewMemory(ctx, p.cluster.Rejections, rejections.Options{
		Backoff: backoff,
		Prevents: func(pod *admission.Pod, node *admission.Node) bool {
			// Where both plugins only warn, a lesson would hold other namespaces' pods for what enforcing would have prevented.
			namespace := pod.Object().Namespace
			if a, on := p.cluster.AdmissionOf(profile); on && (a.Enforces(namespace) || !p.Enforces(namespace)) {
				return admission.Decide(pod, node, a.Policy).Proven()
			}
			// Without NodeAdmission, only the stock filters prevent anything.
			short := node.Fit(pod, admission.Policy{Ignored: filters.Ignores, BackedByDRA: filters.BackedByDRA})
			return filters.ChecksTheBasics() && slices.ContainsFunc(short, func(r refusal.Refusal) bool { return r.Source == refusal.API })
		},
		ActsOnFacts: func() bool {
			a, on := p.cluster.AdmissionOf(profile)
			return on && (a.Enforces("") || !p.Enforces(""))
		},
		Eased: p.Changed,
	})
	p.deviceKinds = cluster.DeviceKinds(p.Handle)
	p.memory.LearnFrom(p.cluster.Drivers, p.deviceKinds)
	go wait.UntilWithContext(ctx, func(context.Context) {
		metrics.Lessons.WithLabelValues(profile).Set(float64(p.memory.Len()))
	}, time.Second/4)
}
