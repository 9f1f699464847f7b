package guard

import (
	"k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"
)

// result is what became of a request. Its values are metric labels.
type result string

const (
	passed     result = "passed"
	warned     result = "warned"
	refused    result = "refused"
	forced     result = "forced"
	handedOver result = "handed_over"
	// cold and failed requests pass unjudged.
	cold   result = "cold"
	failed result = "error"
)

var (
	reviews = metrics.NewCounterVec(&metrics.CounterOpts{
		Name: "headroom_guard_reviews_total",
		Help: "Number of admission requests, by webhook (workloads, hand-over, pods, adopt) and result " +
			"(passed, warned, refused, forced, handed_over; cold and error pass unjudged).",
		StabilityLevel: metrics.ALPHA,
	}, []string{"webhook", "result"})
	reviewSeconds = metrics.NewHistogramVec(&metrics.HistogramOpts{
		Name:           "headroom_guard_review_duration_seconds",
		Help:           "Time taken to answer an admission request, by webhook.",
		Buckets:        []float64{0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, timeoutSeconds},
		StabilityLevel: metrics.ALPHA,
	}, []string{"webhook"})
	certificateExpiry = metrics.NewGauge(&metrics.GaugeOpts{
		Name:           "headroom_guard_certificate_expiration_timestamp_seconds",
		Help:           "When the certificate that the guard serves expires, in seconds since 1970.",
		StabilityLevel: metrics.ALPHA,
	})
)

func init() {
	legacyregistry.MustRegister(reviews, reviewSeconds, certificateExpiry)
	// A series that appears only with its first event hides that event from rate().
	for _, hook := range []string{workloadsHook, handOverHook, podsHook, adoptHook} {
		reviewSeconds.WithLabelValues(hook)
		for _, r := range []result{passed, warned, refused, forced, handedOver, cold, failed} {
			reviews.WithLabelValues(hook, string(r))
		}
	}
}
