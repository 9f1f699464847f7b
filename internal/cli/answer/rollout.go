package answer

import (
	"headroom.internal/headroom/internal/model/rollout"
	"headroom.internal/headroom/internal/model/zoneset"
	"headroom.internal/headroom/internal/simulate"
)

// Rollout is what the nodes make of an update, in the guard's words.
type Rollout struct {
	// Outcome is Finishes, Stalls or Loses.
	Outcome rollout.Outcome `json:"outcome"`
	Summary string          `json:"summary"`
	// Lost is how many running pods are taken away and not replaced, at most.
	Lost int64 `json:"lost"`
	// Certain is set where such a pod's replacement is tied to a node that can never run it. Otherwise a new node, or
	// room that others free, could cure the loss.
	Certain bool     `json:"certain"`
	Causes  []string `json:"causes,omitempty"`
	// Blockers are some of the old pods that hold what a new pod needs, and that go only once it runs.
	Blockers []Blocker `json:"blockers,omitempty"`
}

// Blocker is an old pod that is in the way of a new one.
type Blocker struct {
	Pod   string `json:"pod"`
	Place `json:",inline"`
	// HostPort or Resource is what it holds. Both are empty for another rule, such as anti-affinity.
	HostPort string `json:"hostPort,omitempty"`
	Resource string `json:"resource,omitempty"`
}

// NewRollout copies what is promised of a course, so that the simulator stays free to change.
func NewRollout(c simulate.Course) *Rollout {
	r := &Rollout{Outcome: c.Outcome, Summary: c.Summary(), Lost: c.Lost, Certain: c.Certain, Causes: c.Causes()}
	if c.Outcome == rollout.Finishes {
		r.Summary = "each new pod finds room in its turn"
	}
	for _, b := range c.Blockers {
		place := Place{Node: b.Pod.Spec.NodeName, Zones: zoneset.List(b.Zones)}
		r.Blockers = append(r.Blockers, Blocker{Pod: b.Pod.Name, Place: place, HostPort: b.Port, Resource: string(b.Resource)})
	}
	return r
}
