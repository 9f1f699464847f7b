package nrt

import v1 "k8s.io/api/core/v1"

// Lag is how a report falls short of a node's pods. A higher value is further behind.
type Lag uint8

const (
	// Current reports count exactly the pods on the node.
	Current Lag = iota
	// MissesDepartures is for a report that counts every pod on the node, and also some that have left.
	MissesDepartures
	// MissesArrivals is for a report that may not count some pod on the node.
	MissesArrivals
)

// Compare tells how the report lags behind the pods that are really on its node. If those reveal which pods it counts,
// the report that is returned keeps that list, so that it can credit a pod that leaves later. Else it is r itself.
func (r *Report) Compare(pods []*v1.Pod) (*Report, Lag) {
	residents := r.residents(pods)
	known := r.findRoster(residents)
	d := r.drift(known, residents)
	if known != r.roster {
		r = &Report{reading: r.reading, roster: known, excused: r.excused}
	}
	return r, d.lag()
}

// Excusing returns the report such that no pod waits for the next one while the lag is no more than the given one.
// It is r itself if nothing changes.
func (r *Report) Excusing(lag Lag) *Report {
	if lag == r.excused {
		return r
	}
	return &Report{reading: r.reading, roster: r.roster, excused: lag}
}

func (d *drift) lag() Lag {
	switch {
	case len(d.arrived)+len(d.suspected) > 0:
		return MissesArrivals
	case d.freed != amounts{}:
		return MissesDepartures
	}
	return Current
}
