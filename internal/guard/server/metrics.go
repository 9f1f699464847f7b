package server

import (
	"k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"
)

var (
	reviews = metrics.NewCounterVec(&metrics.CounterOpts{
		Name: "headroom_guard_reviews_total",
		Help: "Number of admission requests, by webhook (workloads, operators, preview, hand-over, pods, adopt) and result " +
			"(passed, warned, refused, forced, handed_over, previewed; cold and error pass unjudged).",
		StabilityLevel: metrics.ALPHA,
	}, []string{"webhook", "result"})
	reviewSeconds = metrics.NewHistogramVec(&metrics.HistogramOpts{
		Name:           "headroom_guard_review_duration_seconds",
		Help:           "Time taken to answer an admission request, by webhook.",
		Buckets:        []float64{0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, TimeoutSeconds},
		StabilityLevel: metrics.ALPHA,
	}, []string{"webhook"})
)

func init() {
	legacyregistry.MustRegister(reviews, reviewSeconds)
	// A series that appears only with its first event hides that event from rate().
	for _, hook := range []string{WorkloadsHook, PreviewHook, HandOverHook, PodsHook, AdoptHook} {
		reviewSeconds.WithLabelValues(hook)
		for _, r := range []Result{Passed, Warned, Denied, Forced, HandedOver, Previewed, Cold, Failed} {
			reviews.WithLabelValues(hook, string(r))
		}
	}
}
