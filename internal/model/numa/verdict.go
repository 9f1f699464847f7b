package numa

import (
	"headroom.internal/headroom/internal/model/refusal"
)

// Outcome is what the kubelet would do with a pod.
type Outcome uint8

// The outcomes.
const (
	Admitted Outcome = iota
	Refused
	// Wait means that the answer depends on the order in which the kubelet meets the pods in flight. The node's next
	// report settles it, so no pod is evicted for it.
	Wait
	// Unknown never holds a pod.
	Unknown
)

func (o Outcome) String() string { return [...]string{"Admitted", "Refused", "Wait", "Unknown"}[o] }

// Verdict is an outcome with its grounds.
type Verdict struct {
	Outcome Outcome
	// Refusals has, for Refused, one entry for each resource that is short. The first is the one that the kubelet
	// would report, and each later one is what it would report if the pod did not ask for the resources before it.
	// Evictable tells whether an emptied node could admit that same pod, so in the first it is about the whole pod.
	// For Wait there is one entry, with the cause InFlight.
	Refusals []refusal.Refusal
	// Placement is set if the outcome is Admitted and the pod takes something from a zone.
	Placement Placement
	// Doubt is set if the outcome is Unknown. It is one of a few fixed words, fit for a metric label.
	Doubt string
}

func unknown(doubt string) Verdict { return Verdict{Outcome: Unknown, Doubt: doubt} }

// The doubts. The first three concern a whole node.
const (
	DoubtZones      = "zones"           // more NUMA zones in use than the model holds
	DoubtSize       = "size"            // more CPUs, hugepage sizes or groups of devices than the model holds
	DoubtOption     = "option"          // a policy, scope or option that the model does not know
	DoubtDevicePick = "device-pick"     // the verdict hangs on which devices the kubelet picks
	DoubtUnplaced   = "unplaced-device" // the verdict hangs on the zones of unhealthy devices, which are not known
	DoubtCPUPick    = "cpu-pick"        // the kubelet's search for CPUs would not end
	DoubtDRA        = "dra"             // only a device that DRA provides stands in the way
	DoubtComplexity = "complexity"      // the pod, or one in flight, has too many containers or resources
	DoubtSteps      = "steps"           // the model ran out of steps
)

// The doubts about an exporter's report, each of which concerns a whole node.
const (
	DoubtContradiction = "contradiction" // an exporter's zones do not add up to the Node
	DoubtOutdated      = "outdated"      // the kubelet has started since an exporter's report, or the exporter has stopped
)
