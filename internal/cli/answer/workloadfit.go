package answer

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
	// Rollout is the course of an update over the nodes. It is left out where no pod is replaced, or where quota or
	// missing rights kept the update from being played to its end.
	Rollout *Rollout `json:"rollout,omitempty"`
	// Pinning tells which containers get CPUs of their own, and in which zone.
	Pinning *Pinning `json:"pinning,omitempty"`
	Notes   []string `json:"notes,omitempty"`
}

// SpareLimit is where the count of spare replicas stops.
const SpareLimit = 1000
