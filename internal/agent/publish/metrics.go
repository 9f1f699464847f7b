package publish

import "k8s.io/component-base/metrics"

var writes = metrics.NewCounterVec(&metrics.CounterOpts{
	Name: "headroom_agent_api_writes_total",
	Help: "Objects that the agent has created or updated, by resource.",
}, []string{"resource"})

// RegisterMetrics adds the package's metrics to a registry.
func RegisterMetrics(registry metrics.KubeRegistry) {
	registry.MustRegister(writes)
}
