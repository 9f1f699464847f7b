package server

import (
	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"

	"headroom.internal/headroom/internal/base/bynamespace"
)

var (
	reviews = bynamespace.NewCounter("headroom_guard_reviews_total",
		"Number of admission requests, by webhook (workloads, operators, preview, hand-over, pods, adopt) and result "+
			"(passed, warned, refused, forced, handed_over, previewed; cold and error pass unjudged). "+
			"Only those that are refused or forced, and are no dry run, have a namespace.", "namespace", "webhook", "result")
	stalls = bynamespace.NewCounter("headroom_guard_stalled_rollouts_total",
		"Changes to a workload that the guard let through, with a warning or by force, although it forecast that they would stall.", "namespace")
	reviewSeconds = metrics.NewHistogramVec(&metrics.HistogramOpts{
		Name:           "headroom_guard_review_duration_seconds",
		Help:           "Time taken to answer an admission request, by webhook.",
		Buckets:        []float64{0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, TimeoutSeconds},
		StabilityLevel: metrics.ALPHA,
	}, []string{"webhook"})
)

func init() {
	legacyregistry.MustRegister(reviewSeconds)
	legacyregistry.CustomMustRegister(reviews, stalls)
	// A series that appears only with its first event hides that event from rate().
	stalls.Declare()
	for _, hook := range []string{WorkloadsHook, OperatorsHook, PreviewHook, HandOverHook, PodsHook, AdoptHook} {
		reviewSeconds.WithLabelValues(hook)
		for _, r := range []Result{Passed, Warned, Denied, Forced, HandedOver, Previewed, Cold, Failed} {
			reviews.Declare(hook, string(r))
		}
	}
}

// count names the namespace only where its team has something to do. A dry run changes nothing, so it alerts nobody.
func count(hook string, request *admissionv1.AdmissionRequest, a Answer) {
	namespace := ""
	if !IsDryRun(request) {
		if a.Result == Denied || a.Result == Forced {
			namespace = request.Namespace
		}
		if a.Stalls && a.Result != Denied {
			stalls.Inc(request.Namespace)
		}
	}
	reviews.Inc(namespace, hook, string(a.Result))
}
