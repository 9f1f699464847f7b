// Package numa admits a pod as the kubelet's topology, CPU, memory and device managers would.
//
// A Node is one reading of a node's facts, a View is that node with a given set of pods on it, and View.Admit
// judges one more pod. The rules restate pkg/kubelet/cm of Kubernetes 1.37, and the tests in ./oracle hold them to it.
package numa

import (
	v1 "k8s.io/api/core/v1"

	"headroom.internal/headroom/internal/model/refusal"
)

// Outcome is what the kubelet would do with a pod.
type Outcome uint8

// The outcomes. A pod is never held for Unknown.
const (
	Admitted Outcome = iota
	Refused
	Unknown
)

func (o Outcome) String() string { return [...]string{"Admitted", "Refused", "Unknown"}[o] }

// Verdict is an outcome with its grounds.
type Verdict struct {
	Outcome Outcome
	// Refusal is set if the outcome is Refused.
	Refusal refusal.Refusal
	// Doubt is set if the outcome is Unknown. It is one of a few fixed words, fit for a metric label.
	Doubt string
}

// The doubts. The first three concern a whole node.
const (
	DoubtZones      = "zones"           // more than 8 NUMA zones
	DoubtSize       = "size"            // more CPUs, hugepage sizes or groups of devices than the model holds
	DoubtOption     = "option"          // a policy, scope or option that the model does not know
	DoubtDevicePick = "device-pick"     // the verdict hangs on which devices the kubelet picks
	DoubtUnplaced   = "unplaced-device" // the verdict hangs on the zones of unhealthy devices, which are not known
	DoubtCPUPick    = "cpu-pick"        // the kubelet's search for CPUs would not end
	DoubtDRA        = "dra"             // only a device that DRA provides stands in the way
)

// ZoneUsage is what one NUMA zone has left.
type ZoneUsage struct {
	ID        int
	Resources []ResourceUsage
}

// ResourceUsage is in millicores for cpu, and in whole units (bytes, devices) otherwise.
type ResourceUsage struct {
	Name              v1.ResourceName
	Allocatable, Free int64
}
