// Package nodes is the newest state of each node: its pods, the pods on their way to it, the room promised on it,
// and what it has reported. The scheduler's last look, the lessons and the guard all read it.
//
// The scheduler's snapshot cannot serve for that, since it may be read only during the scheduling cycle.
package nodes

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	kubelettypes "k8s.io/kubernetes/pkg/kubelet/types"

	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/state/nodereports"
)

// Reports is what agents and exporters have published. A *nodereports.Store is one.
type Reports interface {
	Run(context.Context)
	WaitForSync(context.Context) bool
	Get(node string) admission.Knowledge
	AnyZones() bool
}

// Sources are what a State is made from. The informers belong to the caller, who starts them after New.
type Sources struct {
	Pods, Nodes cache.SharedIndexInformer
	// Reports makes the store of node reports, which must call changed after each change.
	Reports func(s *State, changed func(node string)) (Reports, error)
	// ClaimLifetime ends a claim whose pod never appears. Zero is for a caller that always releases such claims itself.
	ClaimLifetime time.Duration
	// ExpectsReplacement tells whether the controller of a pod that has just gone will make another in its place.
	// Without it no room is kept for restarts.
	ExpectsReplacement func(*v1.Pod) bool
}

// ReportsFrom reads the node reports of an API server.
func ReportsFrom(config *rest.Config) func(*State, func(string)) (Reports, error) {
	return func(s *State, changed func(string)) (Reports, error) {
		store, err := nodereports.New(config, nodereports.Options{OnChange: changed, PodsOn: s.PodsOn})
		if err != nil {
			return nil, err
		}
		s.Observe(Observer{Pod: func(before, after *v1.Pod) {
			for _, pod := range [...]*v1.Pod{before, after} {
				if pod != nil {
					store.PodsChanged(pod.Spec.NodeName)
				}
			}
		}})
		return store, nil
	}
}

// Observer is told of changes. Any field may be nil, and none may block.
type Observer struct {
	// Pod and Node get nil for before on an addition, and for after on a removal.
	Pod       func(before, after *v1.Pod)
	Node      func(before, after *v1.Node)
	Knowledge func(node string)
	// Nominees is called when the room that is promised or kept on a node may have changed.
	Nominees func(node string)
}

// State is safe for concurrent use.
type State struct {
	Reports Reports

	pods        cache.Indexer
	nodes       corelisters.NodeLister
	synced      []cache.InformerSynced
	observers   atomic.Pointer[[]Observer]
	claims      claims
	nominations nominations
	restarts    restarts

	mu sync.Mutex
	// irregular are the nodes that are not admission.Node.Ordinary.
	irregular    sets.Set[string]
	anyIrregular atomic.Bool
}

// New connects a State to its sources.
func New(sources Sources) (*State, error) {
	s := &State{
		pods: sources.Pods.GetIndexer(), nodes: corelisters.NewNodeLister(sources.Nodes.GetIndexer()),
		claims: newClaims(sources.ClaimLifetime), irregular: sets.New[string](),
		restarts: restarts{expected: sources.ExpectsReplacement, deleted: map[string][]*v1.Pod{}},
	}
	s.observers.Store(&[]Observer{})
	var err error
	if s.Reports, err = sources.Reports(s, s.knowledgeChanged); err != nil {
		return nil, err
	}
	if err := sources.Pods.AddIndexers(cache.Indexers{byNode: nodeOfPod, byNomination: nominationKeys, bySuccession: successionOfUnbound}); err != nil {
		return nil, err
	}
	podEvents, podErr := sources.Pods.AddEventHandler(Changes(s.podChanged))
	nodeEvents, nodeErr := sources.Nodes.AddEventHandler(Changes(s.nodeChanged))
	if err := errors.Join(podErr, nodeErr); err != nil {
		return nil, err
	}
	s.synced = []cache.InformerSynced{podEvents.HasSynced, nodeEvents.HasSynced}
	return s, nil
}

// WaitForPodsAndNodes returns false if ctx ends before the observers have seen the first list of each.
func (s *State) WaitForPodsAndNodes(ctx context.Context) bool {
	return cache.WaitForCacheSync(ctx.Done(), s.synced...)
}

// Observe adds an observer. Call it before the informers start.
func (s *State) Observe(observer Observer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	observers := append(slices.Clone(*s.observers.Load()), observer)
	s.observers.Store(&observers)
}

// Node returns nil if there is no such node.
func (s *State) Node(name string) *v1.Node {
	node, _ := s.nodes.Get(name) // Fails only on a name that is not there.
	return node
}

// PodsOn returns the pods that are bound to a node and have not ended.
func (s *State) PodsOn(node string) []*v1.Pod { return s.indexed(byNode, node) }

// Current returns the newest state of a pod, or nil if it has ended.
func (s *State) Current(pod *v1.Pod) *v1.Pod {
	object, _, _ := s.pods.Get(pod) // Fails only on an object without a name.
	if current, found := object.(*v1.Pod); found && current.UID == pod.UID {
		return current
	}
	return nil
}

// AnyIrregular tells whether some node is in trouble, or runs a static pod that the API does not show.
func (s *State) AnyIrregular() bool { return s.anyIrregular.Load() }

func (s *State) checkRegularity(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.irregular.Delete(name)
	// Its pods matter only if the node has static pods, which few do.
	node, knowledge := s.Node(name), s.Reports.Get(name)
	if node != nil && !admission.NewNode(node, nil, knowledge).Ordinary() && !admission.NewNode(node, s.PodsOn(name), knowledge).Ordinary() {
		s.irregular.Insert(name)
	}
	s.anyIrregular.Store(len(s.irregular) > 0)
}

func (s *State) podChanged(before, after *v1.Pod) {
	switch {
	case after == nil:
		s.Release(before.UID)
	case after.Spec.NodeName != "" && (before == nil || before.Spec.NodeName == ""):
		s.Release(after.UID)
	}
	for _, pod := range []*v1.Pod{before, after} {
		if pod != nil && kubelettypes.IsMirrorPod(pod) {
			s.checkRegularity(pod.Spec.NodeName)
		}
	}
	s.followNominations(before, after)
	s.followRestarts(before, after)
	for _, o := range *s.observers.Load() {
		if o.Pod != nil {
			o.Pod(before, after)
		}
	}
}

func (s *State) nodeChanged(before, after *v1.Node) {
	s.checkRegularity(cmp.Or(after, before).Name)
	for _, o := range *s.observers.Load() {
		if o.Node != nil {
			o.Node(before, after)
		}
	}
}

func (s *State) knowledgeChanged(node string) {
	s.checkRegularity(node)
	for _, o := range *s.observers.Load() {
		if o.Knowledge != nil {
			o.Knowledge(node)
		}
	}
}
