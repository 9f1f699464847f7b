package certs

import (
	"k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"
)

var certificateExpiry = metrics.NewGauge(&metrics.GaugeOpts{
	Name:           "headroom_guard_certificate_expiration_timestamp_seconds",
	Help:           "When the certificate that the guard serves expires, in seconds since 1970.",
	StabilityLevel: metrics.ALPHA,
})

func init() { legacyregistry.MustRegister(certificateExpiry) }
