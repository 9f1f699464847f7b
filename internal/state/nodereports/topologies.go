package nodereports

import (
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"

	"headroom.internal/headroom/internal/model/nrt"
	"headroom.internal/headroom/internal/state/nodereports/ledger"
)

// patience is how long pods may wait for an exporter to catch up with its node.
const patience = 15 * time.Second

// topologies compares each node's topology with the pods that are really there. That tells which pods the report
// counts, and how long its exporter has been behind.
type topologies struct {
	podsOn  func(node string) []*v1.Pod
	publish func(node string, topology ledger.Topology[nrt.Report], malformed error)
	// changed has the nodes whose pods have changed. It is apart from mu, so that its writers may hold any lock.
	changed sync.Map

	mu    sync.Mutex
	nodes map[string]*followed
}

// followed is one node's latest report.
type followed struct {
	report *nrt.Report
	// behindSince is zero while the report is current, and missingSince while it counts every pod on the node.
	behindSince, missingSince time.Time
	// everBehind is set once the report has differed from the node's pods.
	everBehind bool
	// excused is the lag that has lasted too long to be waited for.
	excused nrt.Lag
}

func newTopologies(podsOn func(string) []*v1.Pod, publish func(string, ledger.Topology[nrt.Report], error)) *topologies {
	return &topologies{podsOn: podsOn, publish: publish, nodes: map[string]*followed{}}
}

// set takes in a node's new report, or the lack of one.
func (t *topologies) set(node string, next topology, now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if next.report == nil {
		delete(t.nodes, node)
		t.publish(node, ledger.Topology[nrt.Report]{}, next.malformed)
		return
	}
	f := t.nodes[node]
	if f == nil {
		t.changed.Store(node, nil) // PodsChanged ignores the node until its first report is published
	}
	if f == nil || !f.repeatedBy(next.report) {
		f = &followed{report: next.report}
		t.nodes[node] = f
		f.compare(t.podsOn(node), now)
		t.publish(node, f.topology(), nil)
	}
}

// advance compares the nodes whose pods have changed, and ends the waits that have run out.
func (t *topologies) advance(now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for node, f := range t.nodes {
		before := f.report
		if _, changed := t.changed.LoadAndDelete(node); changed {
			f.compare(t.podsOn(node), now)
		}
		if f.excuse(now); f.report != before {
			t.publish(node, f.topology(), nil)
		}
	}
	for node := range t.changed.Range {
		if t.nodes[node.(string)] == nil {
			t.changed.Delete(node)
		}
	}
}

// repeatedBy tells whether a report adds nothing, as when an exporter writes on a timer.
// The same amounts are news if they were written after pods came or went.
func (f *followed) repeatedBy(next *nrt.Report) bool {
	return next.SameContent(f.report) && (!f.everBehind || next.Written().Equal(f.report.Written()))
}

func (f *followed) compare(pods []*v1.Pod, now time.Time) {
	var lag nrt.Lag
	f.report, lag = f.report.Compare(pods)
	f.everBehind = f.everBehind || lag != nrt.Current
	f.behindSince = since(f.behindSince, lag != nrt.Current, now)
	f.missingSince = since(f.missingSince, lag == nrt.MissesArrivals, now)
}

// excuse stops the waiting for a lag that has lasted too long, until the report is current again. Departures are
// excused apart from arrivals, because a healthy exporter may not notice one until the kubelet admits the next pod.
func (f *followed) excuse(now time.Time) {
	overdue := func(since time.Time) bool { return !since.IsZero() && now.Sub(since) >= patience }
	switch {
	case f.behindSince.IsZero():
		f.excused = nrt.Current
	case overdue(f.missingSince):
		f.excused = nrt.MissesArrivals
	case overdue(f.behindSince):
		f.excused = max(f.excused, nrt.MissesDepartures)
	}
	f.report = f.report.Excusing(f.excused)
}

func (f *followed) topology() ledger.Topology[nrt.Report] {
	return ledger.Topology[nrt.Report]{Compiled: f.report, Stale: f.excused == nrt.MissesArrivals}
}

// since is when a condition began to hold, given when it had begun before. It is zero if the condition does not hold.
func since(began time.Time, holds bool, now time.Time) time.Time {
	switch {
	case !holds:
		return time.Time{}
	case began.IsZero():
		return now
	}
	return began
}
