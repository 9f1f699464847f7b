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
	// Skipped are the objects that have no bearing on the answer.
	Skipped List[Ref] `json:"skipped"`
	// Growth is given with --like.
	Growth *Growth `json:"growth,omitempty"`
	// Unexamined are the objects that may have a bearing, and were not judged. With any, the verdict is never Fits.
	Unexamined List[Unexamined] `json:"unexamined"`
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
