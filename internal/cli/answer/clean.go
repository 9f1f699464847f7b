package answer

// Clean is the answer of "clean".
type Clean struct {
	Header `json:",inline"`
	// DryRun is true without --yes.
	DryRun bool             `json:"dryRun"`
	Groups List[CleanGroup] `json:"groups"`
	// Deleted counts the pods that this run deleted.
	Deleted int `json:"deleted"`
}

// CleanGroup is the rejected pods of one owner that share a reason.
type CleanGroup struct {
	Namespace string `json:"namespace"`
	// Owner is null for pods that have none.
	Owner  *Ref         `json:"owner"`
	Reason string       `json:"reason"`
	Pods   List[string] `json:"pods"`
	// Kept says why these pods are never deleted. It is empty for those that --yes deletes.
	Kept string `json:"kept,omitempty"`
}
