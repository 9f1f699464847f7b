// Package ledger decides which of a node's reports count at each moment, and lets readers get them without a lock.
// It has no dependencies, so that the race detector is cheap to run on it.
package ledger

import (
	"sync"
	"sync/atomic"
	"time"
)

// State is the standing of one report. Its values are metric labels.
type State string

// The states.
const (
	Absent State = ""
	Live   State = "live"
	// Stale facts have no live Lease. A stale topology has failed to count a new pod in time.
	Stale     State = "stale"
	Malformed State = "malformed"
)

// Topology is a node's compiled NodeResourceTopology.
type Topology[T any] struct {
	Compiled *T
	Stale    bool
}

// Facts are a node's compiled facts, with what the ledger counts of them.
type Facts[F any] struct {
	Compiled *F
	// Version tells a new object from one that has merely been listed again.
	Version  string
	HasZones bool
}

// Status tells how a node's reports stand, and what is wrong with a malformed one.
type Status struct {
	Facts, Topology           State
	FactsError, TopologyError error
}

// Ledger holds every node's reports. It is safe for concurrent use.
type Ledger[F, T any] struct {
	onChange func(node string)

	mu    sync.Mutex
	nodes map[string]*entry[F, T]

	// Readers see only these, and take no lock.
	visible sync.Map // node name to *counting
	zoned   atomic.Int64
}

type entry[F, T any] struct {
	facts      Facts[F]
	factsError error
	// leaseEnd is on this process's clock, and zero without a live Lease.
	leaseEnd time.Time

	topology      Topology[T]
	topologyError error

	counting counting[F, T]
}

// counting is the part of an entry that is in force.
type counting[F, T any] struct {
	facts    *F
	topology *T
	zoned    bool
}

// New returns an empty ledger. It calls onChange, with no lock held, after the result of Get has changed.
func New[F, T any](onChange func(node string)) *Ledger[F, T] {
	return &Ledger[F, T]{onChange: onChange, nodes: map[string]*entry[F, T]{}}
}

// Get returns the reports that count for a node.
func (l *Ledger[F, T]) Get(node string) (facts *F, topology *T) {
	if found, ok := l.visible.Load(node); ok {
		if c, ok := found.(*counting[F, T]); ok {
			return c.facts, c.topology
		}
	}
	return facts, topology
}

// AnyZones tells whether some report that counts describes NUMA zones.
func (l *Ledger[F, T]) AnyZones() bool { return l.zoned.Load() > 0 }

// SetFacts records a node's facts, or why they cannot be used. With neither, it forgets them.
func (l *Ledger[F, T]) SetFacts(node string, facts Facts[F], malformed error) {
	l.update(node, func(e *entry[F, T]) {
		if facts.Version == "" || facts.Version != e.facts.Version {
			e.facts, e.factsError = facts, malformed
		}
	})
}

// SetTopology records a node's topology, or why it cannot be used. With neither, it forgets it.
func (l *Ledger[F, T]) SetTopology(node string, topology Topology[T], malformed error) {
	l.update(node, func(e *entry[F, T]) { e.topology, e.topologyError = topology, malformed })
}

// SetLease lets a node's facts count for the time that is left of its Lease.
func (l *Ledger[F, T]) SetLease(node string, now time.Time, left time.Duration) {
	l.update(node, func(e *entry[F, T]) {
		e.leaseEnd = time.Time{}
		if left > 0 {
			e.leaseEnd = now.Add(left)
		}
	})
}

// Advance ends the Leases that have run out by now.
func (l *Ledger[F, T]) Advance(now time.Time) {
	var changed []string
	l.mu.Lock()
	for node, e := range l.nodes {
		if !now.Before(e.leaseEnd) {
			e.leaseEnd = time.Time{}
		}
		if l.publish(node, e) {
			changed = append(changed, node)
		}
	}
	l.mu.Unlock()
	for _, node := range changed {
		l.onChange(node)
	}
}

// Status tells how a node's reports stand.
func (l *Ledger[F, T]) Status(node string) Status {
	l.mu.Lock()
	defer l.mu.Unlock()
	if e := l.nodes[node]; e != nil {
		return e.status()
	}
	return Status{}
}

// Census counts the nodes by the state of their facts, and of their topology.
func (l *Ledger[F, T]) Census() (facts, topologies map[State]int) {
	facts, topologies = map[State]int{}, map[State]int{}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, e := range l.nodes {
		status := e.status()
		facts[status.Facts]++
		topologies[status.Topology]++
	}
	return facts, topologies
}

func (l *Ledger[F, T]) update(node string, change func(*entry[F, T])) {
	l.mu.Lock()
	e := l.nodes[node]
	if e == nil {
		e = &entry[F, T]{}
		l.nodes[node] = e
	}
	change(e)
	changed := l.publish(node, e)
	l.mu.Unlock()
	if changed {
		l.onChange(node)
	}
}

// publish shows readers what counts of an entry, drops an empty one, and tells whether readers see a change.
func (l *Ledger[F, T]) publish(node string, e *entry[F, T]) bool {
	if e.leaseEnd.IsZero() && e.status() == (Status{}) {
		delete(l.nodes, node)
	}
	before, after := e.counting, e.inForce()
	if before == after {
		return false
	}
	e.counting = after
	l.zoned.Add(count(after.zoned) - count(before.zoned))
	if after == (counting[F, T]{}) {
		l.visible.Delete(node)
	} else {
		shared := after
		l.visible.Store(node, &shared)
	}
	return true
}

func (e *entry[F, T]) inForce() counting[F, T] {
	c := counting[F, T]{topology: e.topology.Compiled, zoned: e.topology.Compiled != nil}
	if e.facts.Compiled != nil && !e.leaseEnd.IsZero() {
		c.facts = e.facts.Compiled
		c.zoned = c.zoned || e.facts.HasZones
	}
	return c
}

func (e *entry[F, T]) status() Status {
	return Status{
		Facts:         state(e.factsError, e.facts.Compiled != nil, e.leaseEnd.IsZero()),
		Topology:      state(e.topologyError, e.topology.Compiled != nil, e.topology.Stale),
		FactsError:    e.factsError,
		TopologyError: e.topologyError,
	}
}

func state(malformed error, present, stale bool) State {
	switch {
	case malformed != nil:
		return Malformed
	case !present:
		return Absent
	case stale:
		return Stale
	}
	return Live
}

func count(b bool) int64 {
	if b {
		return 1
	}
	return 0
}
