package answer

// Uninstall is the answer of "uninstall".
type Uninstall struct {
	Header `json:",inline"`
	// DryRun is true without --yes.
	DryRun bool `json:"dryRun"`
	// Dependents stop the uninstall. Their steps are meant to be taken in this order.
	Dependents List[Dependent] `json:"dependents"`
	// Parts are the install's objects, in the order of their removal. The agents' Leases are only counted.
	Parts       List[Ref] `json:"parts"`
	AgentLeases int       `json:"agentLeases"`
	// Removed counts the parts that this run removed, from the first on.
	Removed int `json:"removed"`
	// Steps are what is left to do after the removal.
	Steps List[Step] `json:"steps"`
}

// Dependent is something whose pods would never be scheduled without Headroom.
type Dependent struct {
	Object  Ref        `json:"object"`
	Cause   Dependence `json:"cause"`
	Summary string     `json:"summary"`
	Steps   List[Step] `json:"steps"`
}

// Dependence is the way in which something depends on Headroom.
type Dependence string

// The kinds of dependence.
const (
	// DependsByAdoption is a namespace whose new pods the guard gives to the scheduler.
	DependsByAdoption Dependence = "Adopted"
	// DependsByTemplate is an object that makes pods which name the scheduler.
	DependsByTemplate Dependence = "Template"
	// DependsByWaiting is a pod that has no node yet, or the controller of such pods.
	DependsByWaiting Dependence = "Pending"
	// DependsAsOnlyScheduler means that Headroom runs in the place of the stock scheduler.
	DependsAsOnlyScheduler Dependence = "OnlyScheduler"
)
