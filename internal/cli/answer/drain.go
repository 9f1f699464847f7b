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
	// FateBlocked is that of a pod which cannot be evicted, so that the drain does not finish.
	FateBlocked Fate = "Blocked"
	// FateLost is that of a pod which nothing replaces.
	FateLost Fate = "Lost"
	// FateWaits is that of a pod whose replacement gets no node.
	FateWaits Fate = "Waits"
	// FateRejected is that of a pod whose replacement is sent to a kubelet that turns it away.
	FateRejected Fate = "Rejected"
	// FateReturns is that of a pod whose replacement comes back to a drained node.
	FateReturns Fate = "Returns"
)

// The other fates.
const (
	FateUnknown Fate = "Unknown"
	FateMoves   Fate = "Moves"
	// FateEnds is that of a pod which is being deleted already.
	FateEnds Fate = "Ends"
	// FateStays is that of a static pod or a DaemonSet's, which a drain leaves alone.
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
