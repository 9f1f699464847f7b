package answer

// Verdict tells whether something fits.
type Verdict string

// The verdicts, for which the exit codes are 0, 1 and 2.
const (
	Fits       Verdict = "Fits"
	DoesNotFit Verdict = "DoesNotFit"
	// CannotTell means that nothing that could be read stands in the way, but something could not be read or judged.
	CannotTell Verdict = "Unknown"
)

// Fit is the answer of "fit".
type Fit struct {
	Header    `json:",inline"`
	Verdict   Verdict           `json:"verdict"`
	Workloads List[WorkloadFit] `json:"workloads"`
	// Skipped are the objects that make no pods and do not bear on any, and Helm's tests.
	Skipped List[Ref] `json:"skipped"`
	// Growth is given with --like.
	Growth *Growth `json:"growth,omitempty"`
	// Unexamined are the objects that may have a bearing, and were not judged. With any, the verdict is never Fits.
	Unexamined List[Unexamined] `json:"unexamined"`
	// Refused is what the API server would turn down. With any, the verdict is DoesNotFit.
	Refused List[Refusal] `json:"refused"`
	DryRun  DryRun        `json:"dryRun"`
	// Notes are what may go wrong with one way of applying the files. They do not change the verdict.
	Notes []string `json:"notes,omitempty"`
	// Hooks are those of the Workloads that are Helm hooks. Each is tried alone, and takes no room from the others.
	Hooks []Ref `json:"hooks,omitempty"`
	// AddedNodes are the Nodes of the files that the cluster does not have.
	AddedNodes []AddedNode `json:"addedNodes,omitempty"`
}

// Refusal is an object that could not be applied, or a workload whose pods could not be created or started.
type Refusal struct {
	Object Ref `json:"object"`
	// Pods is set where the object itself would be accepted.
	Pods   bool   `json:"pods,omitempty"`
	Reason string `json:"reason"`
}

// DryRun tells how far the API server itself was asked.
type DryRun struct {
	// Done is set if it judged every object, and the pods of every built-in workload.
	Done bool `json:"done"`
	// Skipped are the others. No webhook or admission policy has seen them, or their pods.
	Skipped List[Unexamined] `json:"skipped"`
}

// AddedNode is a node that was tried as if it had joined.
type AddedNode struct {
	Name string `json:"name"`
	// DaemonSets are the cluster's that would have a pod there, and Unplaced those whose pod would not fit.
	DaemonSets List[Ref] `json:"daemonSets"`
	Unplaced   []Ref     `json:"unplaced,omitempty"`
}

// Unexamined is an object that was not judged.
type Unexamined struct {
	Object Ref    `json:"object"`
	Reason string `json:"reason"`
}

// Growth is how many empty nodes like a given one would let every replica that quota allows have a node.
type Growth struct {
	Like string `json:"like"`
	// Nodes is null if no number would do, or it cannot be told. Obstacle then says why.
	Nodes    *int   `json:"nodes"`
	Obstacle string `json:"obstacle,omitempty"`
}
