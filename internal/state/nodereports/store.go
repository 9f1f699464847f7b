// Package nodereports keeps what agents and topology exporters say about each node current, in compiled form.
package nodereports

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	topologyv1alpha2 "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	coordinationv1 "k8s.io/api/coordination/v1"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/model/nrt"
	"headroom.internal/headroom/internal/state/nodereports/ledger"
	"headroom.internal/headroom/pkg/apis/nodefacts/v1alpha1"
)

const (
	// syncTimeout bounds WaitForSync when the API server fails to answer.
	syncTimeout = 30 * time.Second
	// tick is how late a Lease may be seen to end, or a topology be compared with its node's pods.
	tick = time.Second
)

var (
	allFacts      = collection{kind: v1alpha1.SchemeGroupVersion.WithKind("NodeFacts"), resource: v1alpha1.NodeFactsResource.Resource}
	allTopologies = collection{kind: topologyv1alpha2.SchemeGroupVersion.WithKind("NodeResourceTopology"), resource: "noderesourcetopologies"}
	agentLeases   = collection{
		kind: coordinationv1.SchemeGroupVersion.WithKind("Lease"), resource: "leases",
		namespace: v1.NamespaceNodeLease, selector: names.AgentLeaseLabel + "=true",
	}
)

// Options configure a Store.
type Options struct {
	// OnChange is called after the result of Get has changed for a node. It must not block, and calls may overlap.
	OnChange func(node string)
	// PodsOn returns the pods that are bound to a node and have not ended. Their owner must call PodsChanged.
	// Without it, a topology is compared with an empty node.
	PodsOn func(node string) []*v1.Pod
}

// Store holds every node's Knowledge. It is safe for concurrent use.
type Store struct {
	feeds      []*feed
	ledger     *ledger.Ledger[admission.Facts, nrt.Report]
	topologies *topologies
	synced     chan struct{}
	denied     []error
}

// New returns a Store that is empty until it runs.
func New(config *rest.Config, options Options) (*Store, error) {
	if options.OnChange == nil {
		options.OnChange = func(string) {}
	}
	if options.PodsOn == nil {
		options.PodsOn = func(string) []*v1.Pod { return nil }
	}
	s := &Store{ledger: ledger.New[admission.Facts, nrt.Report](options.OnChange), synced: make(chan struct{})}
	s.topologies = newTopologies(options.PodsOn, s.ledger.SetTopology)
	if err := s.connect(config); err != nil {
		return nil, fmt.Errorf("creating the client for node reports: %w", err)
	}
	return s, nil
}

func (s *Store) connect(config *rest.Config) error {
	c, err := connect(config)
	if err != nil {
		return err
	}
	factsFeed, factsErr := newFeed(c, allFacts, s.recordFacts)
	topologyFeed, topologyErr := newFeed(c, allTopologies, s.recordTopology)
	leaseFeed, leaseErr := newFeed(c, agentLeases, s.recordLease)
	s.feeds = []*feed{factsFeed, topologyFeed, leaseFeed}
	return errors.Join(factsErr, topologyErr, leaseErr)
}

// Load returns a Store of the reports as they are now, which needs no running.
// A kind that is absent is left out, and so is one that is forbidden: see Denied.
func Load(ctx context.Context, config *rest.Config) (*Store, error) {
	s, err := New(config, Options{})
	if err != nil {
		return nil, err
	}
	for _, f := range s.feeds {
		switch err := f.load(ctx); {
		case apierrors.IsForbidden(err):
			s.denied = append(s.denied, err)
		case err != nil && !apierrors.IsNotFound(err):
			return nil, fmt.Errorf("listing %s: %w", f.kind, err)
		}
	}
	close(s.synced)
	return s, nil
}

// Run keeps the Store current until ctx ends. Call it once.
func (s *Store) Run(ctx context.Context) {
	registerMetrics()
	var running sync.WaitGroup
	var ready atomic.Int64
	for _, f := range s.feeds {
		running.Go(func() {
			f.run(ctx, func() {
				if ready.Add(1) == int64(len(s.feeds)) {
					close(s.synced)
				}
			})
		})
	}
	for sleep(ctx, tick) {
		s.ledger.Advance(time.Now())
		s.topologies.advance(time.Now())
		recordCensus(s.ledger.Census())
	}
	running.Wait()
}

// WaitForSync waits until the objects that existed at the start are loaded, and tells whether they are.
// A kind that is absent or forbidden is not waited for, nor is a failing API server for long.
func (s *Store) WaitForSync(ctx context.Context) bool {
	select {
	case <-s.synced:
		return true
	case <-ctx.Done():
	case <-time.After(syncTimeout):
		klog.FromContext(ctx).Info("Node reports are still loading; going on without the rest", "waited", syncTimeout)
	}
	return false
}

// Get returns the reports that count for a node. It takes no lock and does not allocate.
func (s *Store) Get(node string) admission.Knowledge {
	facts, topology := s.ledger.Get(node)
	return admission.Knowledge{Facts: facts, Topology: topology}
}

// PodsChanged notes that the result of Options.PodsOn may have changed for a node. It never blocks.
func (s *Store) PodsChanged(node string) {
	if _, topology := s.ledger.Get(node); topology != nil {
		s.topologies.changed.Store(node, nil)
	}
}

// AnyZones tells whether the NUMA zones of some node are known.
func (s *Store) AnyZones() bool { return s.ledger.AnyZones() }

// Status tells whether a node's reports are live, stale or malformed.
func (s *Store) Status(node string) ledger.Status { return s.ledger.Status(node) }

// Denied has the API server's refusal for each kind that Load was forbidden to list.
func (s *Store) Denied() []error { return s.denied }

func (s *Store) recordFacts(logger klog.Logger, node string, f facts, _ time.Time) {
	if f.malformed != nil && s.Status(node).Facts != ledger.Malformed {
		logger.Error(f.malformed, "Ignoring malformed NodeFacts", "node", node)
	}
	s.ledger.SetFacts(node, f.Facts, f.malformed)
}

func (s *Store) recordTopology(logger klog.Logger, node string, t topology, _ time.Time) {
	if t.malformed != nil && s.Status(node).Topology != ledger.Malformed {
		logger.Error(t.malformed, "Ignoring a malformed NodeResourceTopology", "node", node)
	}
	s.topologies.set(node, t, time.Now())
}

func (s *Store) recordLease(_ klog.Logger, node string, l lease, listedAt time.Time) {
	s.ledger.SetLease(node, time.Now(), l.left(listedAt))
}
