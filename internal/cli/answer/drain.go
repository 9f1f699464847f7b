package answer

// DrainVerdict tells whether nodes can be drained without harm.
type DrainVerdict string

// The verdicts, for which the exit codes are 0, 1 and 2.
const (
	// Safe means that the drain finishes, and that every evicted pod runs on another node.
	Safe   DrainVerdict = "Safe"
	Unsafe DrainVerdict = "Unsafe"
	// DrainUnknown means that no harm is foreseen, but that something could not be read or forecast.
	DrainUnknown DrainVerdict = "Unknown"
)

// Drain is the answer of "drain".
type Drain struct {
	Header  `json:",inline"`
	Verdict DrainVerdict `json:"verdict"`
	Nodes   List[string] `json:"nodes"`
	// Pods are those on the nodes that have not ended, the worst fates first.
	Pods  List[DrainedPod] `json:"pods"`
	Notes []string         `json:"notes,omitempty"`
	// Next has the command that drains the nodes.
	Next List[Step] `json:"next"`
}

// Fate is what a drain does to a pod.
type Fate string

// The fates that make a drain unsafe.
const (
	// FateBlocked means that the pod cannot be evicted, so the drain does not finish. Its budget allows no eviction, or it
	// is stuck in Terminating.
	FateBlocked Fate = "Blocked"
	// FateLost means that nothing replaces the pod. It has no controller, its Job tolerates no more failures, or its
	// namespace is over quota.
	FateLost Fate = "Lost"
	// FateWaits means that the replacement gets no node, or that its StatefulSet waits for a lower ordinal.
	FateWaits Fate = "Waits"
	// FateRejected means that the replacement is sent to a kubelet that turns it away.
	FateRejected Fate = "Rejected"
	// FateReturns means that the replacement comes back to a drained node, through nodeName or a toleration.
	FateReturns Fate = "Returns"
)

// The other fates.
const (
	// FateUnknown means that the pod has another scheduler or budgets that cannot be read, that its operator may not
	// make it again, or that it would land on a node which last rejected a pod like it.
	FateUnknown Fate = "Unknown"
	// FateMoves means that the pod is replaced on the node that is shown.
	FateMoves Fate = "Moves"
	// FateEnds means that the pod is being deleted already.
	FateEnds Fate = "Ends"
	// FateStays means that the pod is static or a DaemonSet's, so a drain leaves it alone.
	FateStays Fate = "Stays"
)

// DrainedPod is the forecast for one pod.
type DrainedPod struct {
	Pod Ref `json:"pod"`
	// Owner is the pod's topmost owner.
	Owner *Ref  `json:"owner"`
	Fate  Fate  `json:"fate"`
	From  Place `json:"from"`
	// To is where its replacement lands. Among equally good nodes, the scheduler may choose another.
	To *Place `json:"to,omitempty"`
	// Budgets are the PodDisruptionBudgets that block it.
	Budgets []Ref  `json:"budgets,omitempty"`
	Reason  string `json:"reason,omitempty"`
}
