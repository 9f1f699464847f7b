package scaleup

import (
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"

	"headroom.internal/headroom/internal/model/scaleup"
)

var (
	requestedNodes = metrics.NewGauge(&metrics.GaugeOpts{Name: "headroom_requested_nodes",
		Help: "Nodes that the autoscaler is being asked for, one for each placeholder.", StabilityLevel: metrics.ALPHA})
	requestingPods = metrics.NewGaugeVec(&metrics.GaugeOpts{Name: "headroom_node_request_pods",
		Help: "Held pods by the stage of their request for a node.", StabilityLevel: metrics.ALPHA}, []string{"stage"})
	stepsTaken = metrics.NewCounterVec(&metrics.CounterOpts{Name: "headroom_node_request_steps_total",
		Help: "Times that a pod's request for a node reached a stage.", StabilityLevel: metrics.ALPHA}, []string{"stage"})
)

var registerMetrics = sync.OnceFunc(func() {
	legacyregistry.MustRegister(requestedNodes, requestingPods, stepsTaken)
	// A series must exist before its first increase for a rate to show it.
	for _, stage := range append([]scaleup.Stage{scaleup.Arrived}, scaleup.PendingStages...) {
		stepsTaken.WithLabelValues(string(stage))
	}
})

func publish(stories map[types.UID]scaleup.Story, placeholders int) {
	requestedNodes.Set(float64(placeholders))
	census := map[scaleup.Stage]int{}
	for _, story := range stories {
		census[story.Stage]++
	}
	for _, stage := range scaleup.PendingStages {
		requestingPods.WithLabelValues(string(stage)).Set(float64(census[stage]))
	}
}
