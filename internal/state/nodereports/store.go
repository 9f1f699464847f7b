// Package nodereports keeps what agents and topology exporters say about each node current, in compiled form.
package nodereports

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/model/nrt"
	"headroom.internal/headroom/internal/state/nodereports/ledger"
)

const (
	// syncTimeout bounds WaitForSync when the API server fails to answer.
	syncTimeout = 30 * time.Second
	// tick is how late a Lease may be seen to end.
	tick = time.Second
)

var (
	allFacts      = collection{path: "/apis/" + names.Group + "/v1alpha1/nodefacts"}
	allTopologies = collection{path: "/apis/topology.node.k8s.io/v1alpha2/noderesourcetopologies"}
	agentLeases   = collection{
		path:     "/apis/coordination.k8s.io/v1/namespaces/" + v1.NamespaceNodeLease + "/leases",
		selector: names.AgentLeaseLabel + "=true",
	}
)

// Options configure a Store.
type Options struct {
	// OnChange is called after the result of Get has changed for a node. It must not block, and calls may overlap.
	OnChange func(node string)
}

// Store holds every node's Knowledge. It is safe for concurrent use.
type Store struct {
	api    *api
	ledger *ledger.Ledger[admission.Facts, *nrt.Report]
	synced chan struct{}
	denied []error
}

// New returns a Store that is empty until it runs.
func New(config *rest.Config, options Options) (*Store, error) {
	api, err := newAPI(config)
	if err != nil {
		return nil, fmt.Errorf("creating the client for node reports: %w", err)
	}
	if options.OnChange == nil {
		options.OnChange = func(string) {}
	}
	return &Store{
		api:    api,
		ledger: ledger.New[admission.Facts, *nrt.Report](options.OnChange),
		synced: make(chan struct{}),
	}, nil
}

// Load returns a Store of the reports as they are now, which needs no running.
// A kind that is absent is left out, and so is one that is forbidden: see Denied.
func Load(ctx context.Context, config *rest.Config) (*Store, error) {
	s, err := New(config, Options{})
	if err != nil {
		return nil, err
	}
	quiet := klog.NewContext(ctx, klog.Logger{})
	for _, f := range s.feeds() {
		switch err := f.list(quiet, s.api); {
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
	feeds := s.feeds()
	var running sync.WaitGroup
	var ready atomic.Int64
	for _, f := range feeds {
		running.Go(func() {
			f.run(ctx, s.api, func() {
				if ready.Add(1) == int64(len(feeds)) {
					close(s.synced)
				}
			})
		})
	}
	for sleep(ctx, tick) {
		s.ledger.Advance(time.Now())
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

// AnyZones tells whether the NUMA zones of some node are known.
func (s *Store) AnyZones() bool { return s.ledger.AnyZones() }

// HidesPods tells whether some node's facts list a static pod.
func (s *Store) HidesPods() bool { return s.ledger.HidesPods() }

// Status tells whether a node's reports are live, stale or malformed.
func (s *Store) Status(node string) ledger.Status { return s.ledger.Status(node) }

// Denied has the API server's refusal for each kind that Load was forbidden to list.
func (s *Store) Denied() []error { return s.denied }

func (s *Store) feeds() []*feed {
	return []*feed{
		{
			kind: "NodeFacts", collection: allFacts, nodes: sets.New[string](), record: s.recordFacts,
			forget: func(node string) { s.ledger.SetFacts(node, ledger.Facts[admission.Facts]{}, nil) },
		},
		{
			kind: "NodeResourceTopology", collection: allTopologies, nodes: sets.New[string](), record: s.recordTopology,
			forget: func(node string) { s.ledger.SetTopology(node, nil, nil) },
		},
		{
			kind: "Lease", collection: agentLeases, nodes: sets.New[string](), record: s.recordLease,
			forget: func(node string) { s.ledger.SetLease(node, time.Now(), 0) },
		},
	}
}

func (s *Store) recordFacts(ctx context.Context, object []byte, _ time.Time) (node, version string) {
	node, facts, err := compileFacts(object)
	if err != nil && s.Status(node).Facts != ledger.Malformed {
		klog.FromContext(ctx).Error(err, "Ignoring malformed NodeFacts", "node", node)
	}
	s.ledger.SetFacts(node, facts, err)
	return node, facts.Version
}

func (s *Store) recordTopology(ctx context.Context, object []byte, _ time.Time) (node, version string) {
	node, version, report, err := compileTopology(object)
	if err != nil && s.Status(node).Topology != ledger.Malformed {
		klog.FromContext(ctx).Error(err, "Ignoring a malformed NodeResourceTopology", "node", node)
	}
	s.ledger.SetTopology(node, report, err)
	return node, version
}

func (s *Store) recordLease(_ context.Context, object []byte, serverTime time.Time) (node, version string) {
	var lease coordinationv1.Lease
	if err := json.Unmarshal(object, &lease); err != nil {
		return identify(object)
	}
	node = ptr.Deref(lease.Spec.HolderIdentity, lease.Name)
	s.ledger.SetLease(node, time.Now(), leaseLeft(&lease, serverTime))
	return node, lease.ResourceVersion
}
