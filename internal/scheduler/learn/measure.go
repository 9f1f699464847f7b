// Package learn measures the rejections that a scheduler sees, and logs those that the model missed.
package learn

import (
	"context"

	"golang.org/x/time/rate"
	"k8s.io/client-go/kubernetes"

	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/model/lessons"
	"headroom.internal/headroom/internal/scheduler/metrics"
	"headroom.internal/headroom/internal/state/rejections"
)

// Measure returns the observer that does so.
func Measure(ctx context.Context, client kubernetes.Interface) rejections.Observer {
	metrics.Register()
	logs := rate.NewLimiter(0.1, 10)
	return rejections.Observer{
		Counted: func(namespace string, r lessons.Rejection) { metrics.Rejections.Inc(namespace, r.Reason) },
		Rejected: func(failure rejections.Failure) {
			if !failure.Scene.Informed || failure.Late ||
				admission.Decide(admission.NewPod(failure.Pod), failure.Node, admission.Policy{}).Outcome != admission.Admit {
				return
			}
			metrics.MissedRejections.WithLabelValues(failure.Rejection.Reason).Inc()
			if logs.Allow() {
				go logMiss(ctx, client, failure)
			}
		},
	}
}
