package agent

import (
	"fmt"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"k8s.io/component-base/metrics"

	"headroom.internal/headroom/internal/agent/publish"
)

const (
	// stallTime is well above the longest round, in which every call times out.
	stallTime = 6 * callTimeout
	// startupTime is how long a new agent may hold up a rolling update while it tries to publish its first facts.
	startupTime = 30 * time.Second
)

var (
	vouching = metrics.NewGauge(&metrics.GaugeOpts{
		Name: "headroom_agent_vouching",
		Help: "1 while the agent holds its Lease, so that its node's facts count, and else 0.",
	})
	failures = metrics.NewCounterVec(&metrics.CounterOpts{
		Name: "headroom_agent_failures_total",
		Help: "Failed attempts, by operation: read (the node) or write (to the API server).",
	}, []string{"operation"})
)

// health is what the agent tells probes and Prometheus.
type health struct {
	lastRound atomic.Pointer[time.Time]
	vouching  atomic.Bool
	// started is set for good once the agent has vouched, or has tried to for startupTime.
	started atomic.Bool
	created time.Time
}

func newHealth() *health {
	h := &health{created: time.Now()}
	h.beat()
	return h
}

func (h *health) beat() {
	h.lastRound.Store(new(time.Now()))
	if time.Since(h.created) >= startupTime {
		h.started.Store(true)
	}
}

func (h *health) setVouching(now bool) (before bool) {
	if now {
		vouching.Set(1)
		h.started.Store(true)
	} else {
		vouching.Set(0)
	}
	return h.vouching.Swap(now)
}

func (h *health) serve(address string) (stop func(), err error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("--metrics-bind-address: %w", err)
	}
	registry := metrics.NewKubeRegistry()
	registry.MustRegister(vouching, failures)
	publish.RegisterMetrics(registry)
	for _, operation := range []string{"read", "write"} {
		failures.WithLabelValues(operation)
	}

	mux := http.NewServeMux()
	mux.Handle("GET /metrics", metrics.HandlerFor(registry, metrics.HandlerOpts{}))
	mux.Handle("GET /healthz", probe(func() bool { return time.Since(*h.lastRound.Load()) < stallTime }, "the agent has stalled"))
	mux.Handle("GET /startupz", probe(h.started.Load, "the agent is reading its node for the first time"))
	mux.Handle("GET /readyz", probe(h.vouching.Load, "the agent cannot vouch for its node's facts; its log says why"))
	server := &http.Server{Handler: mux, ReadHeaderTimeout: callTimeout, WriteTimeout: callTimeout, IdleTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }()
	return func() { _ = server.Close() }, nil
}

func probe(ok func() bool, failure string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if !ok() {
			http.Error(w, failure, http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	}
}
