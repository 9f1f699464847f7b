// Package nodestest lets a test say what nodes have reported.
package nodestest

import (
	"context"
	"sync"

	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/state/nodes"
)

// Reports is a store of node reports that a test fills. The zero value is empty.
type Reports struct {
	mu      sync.Mutex
	known   map[string]admission.Knowledge
	changed func(node string)
}

// Source is the value for nodes.Sources.Reports.
func (r *Reports) Source(_ *nodes.State, changed func(node string)) (nodes.Reports, error) {
	r.changed = changed
	return r, nil
}

// Set replaces what is known of a node.
func (r *Reports) Set(node string, knowledge admission.Knowledge) {
	r.mu.Lock()
	if r.known == nil {
		r.known = map[string]admission.Knowledge{}
	}
	r.known[node] = knowledge
	r.mu.Unlock()
	r.changed(node)
}

// Get returns what Set was given.
func (r *Reports) Get(node string) admission.Knowledge {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.known[node]
}

// AnyZones may always say yes, which only costs time.
func (*Reports) AnyZones() bool { return true }

// Run has nothing to watch.
func (*Reports) Run(context.Context) {}

// WaitForSync has nothing to wait for.
func (*Reports) WaitForSync(context.Context) bool { return true }
