package nodereports

import (
	"sync"

	"k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"

	"headroom.internal/headroom/internal/model/refusal"
	"headroom.internal/headroom/internal/state/nodereports/ledger"
)

var nodeReports = metrics.NewGaugeVec(&metrics.GaugeOpts{
	Name:           "headroom_node_reports",
	Help:           "Number of nodes with a report, by its source (NodeFacts, NodeResourceTopology) and state (live, stale, malformed).",
	StabilityLevel: metrics.ALPHA,
}, []string{"source", "state"})

var registerMetrics = sync.OnceFunc(func() {
	legacyregistry.MustRegister(nodeReports)
	recordCensus(nil, nil)
})

func recordCensus(facts, topologies map[ledger.State]int) {
	for _, state := range []ledger.State{ledger.Live, ledger.Stale, ledger.Malformed} {
		nodeReports.WithLabelValues(string(refusal.Facts), string(state)).Set(float64(facts[state]))
		nodeReports.WithLabelValues(string(refusal.Topology), string(state)).Set(float64(topologies[state]))
	}
}
