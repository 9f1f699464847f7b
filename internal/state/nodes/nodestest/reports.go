// Package nodestest lets a test make a nodes.State without an API server.
package nodestest

import (
	"context"

	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/state/nodes"
)

// NoReports is the value of nodes.Sources.Reports for a cluster with no agent and no exporter.
func NoReports(*nodes.State, func(node string)) (nodes.Reports, error) { return none{}, nil }

type none struct{}

func (none) Get(string) admission.Knowledge   { return admission.Knowledge{} }
func (none) AnyZones() bool                   { return false }
func (none) Run(context.Context)              {}
func (none) WaitForSync(context.Context) bool { return true }
