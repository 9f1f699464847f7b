// Package ledger decides which of a node's reports count at each moment. It is all the concurrent
// state of package reports, kept free of dependencies so that the race detector is cheap to run on it.
package ledger

import (
	"sync"
	"sync/atomic"
	"time"
)

// Patience is how long a pod may be held for an exporter to catch up with the node's pods.
const Patience = 15 * time.Second

// State is the standing of one report. Its values are metric labels.
type State string

// The states.
const (
	Absent State = ""
	Live   State = "live"
	// Stale facts have no live Lease. A stale topology has kept a pod waiting for longer than Patience.
	Stale     State = "stale"
	Malformed State = "malformed"
)

// Topology is a compiled NodeResourceTopology. The zero value stands for none.
type Topology[T any] interface {
	comparable
	// Awaited tells whether a pod is being held until the next report.
	Awaited() bool
	// GiveUp returns the same report, for which no pod is held any more.
	GiveUp() T
	// Overdue tells whether the report has been given up on.
	Overdue() bool
	// Repeats tells whether the report adds nothing to an earlier one.
	Repeats(earlier T) bool
}

// Facts are a node's compiled facts, with what the ledger counts of them.
type Facts[F any] struct {
	Compiled *F
	// Version tells a new object from one that has merely been listed again.
	Version             string
	HasZones, HidesPods bool
}

// Status tells how a node's reports stand, and what is wrong with a malformed one.
type Status struct {
	Facts, Topology           State
	FactsError, TopologyError error
}

// Ledger holds every node's reports. It is safe for concurrent use.
type Ledger[F any, T Topology[T]] struct {
	onChange func(node string)

	mu    sync.Mutex
	nodes map[string]*entry[F, T]

	// Readers see only these, and take no lock.
	visible       sync.Map // node name to *counting
	zoned, hiding atomic.Int64
}

type entry[F any, T Topology[T]] struct {
	facts      Facts[F]
	factsError error
	// leaseEnd is on this process's clock, and zero without a live Lease.
	leaseEnd time.Time

	topology      T
	topologyError error
	awaitedSince  time.Time

	counting counting[F, T]
}

// counting is the part of an entry that is in force.
type counting[F any, T comparable] struct {
	facts         *F
	topology      T
	zoned, hiding bool
}

// New returns an empty ledger. It calls onChange, with no lock held, after the result of Get has changed.
func New[F any, T Topology[T]](onChange func(node string)) *Ledger[F, T] {
	return &Ledger[F, T]{onChange: onChange, nodes: map[string]*entry[F, T]{}}
}

// Get returns the reports that count for a node.
func (l *Ledger[F, T]) Get(node string) (facts *F, topology T) {
	if found, ok := l.visible.Load(node); ok {
		if c, ok := found.(*counting[F, T]); ok {
			return c.facts, c.topology
		}
	}
	return facts, topology
}

// AnyZones tells whether some report that counts describes NUMA zones.
func (l *Ledger[F, T]) AnyZones() bool { return l.zoned.Load() > 0 }

// HidesPods tells whether some facts that count list a static pod.
func (l *Ledger[F, T]) HidesPods() bool { return l.hiding.Load() > 0 }

// SetFacts records a node's facts, or why they cannot be used. With neither, it forgets them.
func (l *Ledger[F, T]) SetFacts(node string, facts Facts[F], malformed error) {
	l.update(node, func(e *entry[F, T]) {
		if facts.Version == "" || facts.Version != e.facts.Version {
			e.facts, e.factsError = facts, malformed
		}
	})
}

// SetTopology records a node's topology, or why it cannot be used. With neither, it forgets it.
func (l *Ledger[F, T]) SetTopology(node string, topology T, malformed error) {
	l.update(node, func(e *entry[F, T]) {
		var none T
		if topology == none || e.topology == none || !topology.Repeats(e.topology) {
			e.topology, e.topologyError, e.awaitedSince = topology, malformed, time.Time{}
		}
	})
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

// Advance ends the Leases, and the waits for exporters, that have run out by now.
func (l *Ledger[F, T]) Advance(now time.Time) {
	var changed []string
	l.mu.Lock()
	for node, e := range l.nodes {
		e.advance(now)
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
	l.hiding.Add(count(after.hiding) - count(before.hiding))
	if after == (counting[F, T]{}) {
		l.visible.Delete(node)
	} else {
		shared := after
		l.visible.Store(node, &shared)
	}
	return true
}

func (e *entry[F, T]) inForce() counting[F, T] {
	var none T
	c := counting[F, T]{topology: e.topology, zoned: e.topology != none}
	if e.facts.Compiled != nil && !e.leaseEnd.IsZero() {
		c.facts, c.hiding = e.facts.Compiled, e.facts.HidesPods
		c.zoned = c.zoned || e.facts.HasZones
	}
	return c
}

func (e *entry[F, T]) advance(now time.Time) {
	if !now.Before(e.leaseEnd) {
		e.leaseEnd = time.Time{}
	}
	var none T
	switch {
	case e.topology == none || !e.topology.Awaited():
		e.awaitedSince = time.Time{}
	case e.awaitedSince.IsZero():
		e.awaitedSince = now
	case now.Sub(e.awaitedSince) >= Patience:
		e.topology, e.awaitedSince = e.topology.GiveUp(), time.Time{}
	}
}

func (e *entry[F, T]) status() Status {
	var none T
	return Status{
		Facts:         state(e.factsError, e.facts.Compiled != nil, e.leaseEnd.IsZero()),
		Topology:      state(e.topologyError, e.topology != none, e.topology != none && e.topology.Overdue()),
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
