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

// Change is what applying a workload would do.
type Change string

// The changes.
const (
	Create Change = "Create"
	// Update replaces the pods.
	Update Change = "Update"
	// Keep leaves the pods as they are, though it may change their number.
	Keep Change = "Keep"
)

// WorkloadFit is the answer for one workload.
type WorkloadFit struct {
	Workload Ref `json:"workload"`
	// Part names one set of a custom resource's pods. Such an object has an entry for each.
	Part    string  `json:"part,omitempty"`
	Change  Change  `json:"change"`
	Verdict Verdict `json:"verdict"`
	Wanted  int     `json:"wanted"`
	// ByGuard is set where the guard judged the nodes, for a user who may not read them. It says only yes or no.
	ByGuard bool `json:"byGuard,omitempty"`
	// Fit is how many replicas of this template would have a node. It is null when the nodes could not be judged.
	Fit *int `json:"fit"`
	// Placed is how many of those have one already.
	Placed int `json:"placed"`
	// Nodes counts them by node. Among equally good nodes, the scheduler may choose others.
	Nodes map[string]int `json:"nodes,omitempty"`
	// Spare is how many more would fit, up to SpareLimit. It is given when a single workload fits.
	Spare *int `json:"spare,omitempty"`

	// Obstacles is what the nodes say to the first replica that does not fit, and QuotaStops what quota says to it.
	Obstacles  *Obstacles `json:"obstacles,omitempty"`
	QuotaStops []string   `json:"quotaStops,omitempty"`
	// Quota is the course of the change. It is null when quotas or LimitRanges could not be read.
	Quota *Forecast `json:"quota"`
	Notes []string  `json:"notes,omitempty"`
}

// SpareLimit is where the count of spare replicas stops.
const SpareLimit = 1000
