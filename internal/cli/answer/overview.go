package answer

// Overview is the answer of the command with no arguments.
type Overview struct {
	Header `json:",inline"`
	// Nodes counts the nodes by state. It is null when they could not be read.
	Nodes map[NodeState]int `json:"nodes"`
	// Totals sums the nodes that are Ready.
	Totals    List[Resource] `json:"totals"`
	Attention List[Concern]  `json:"attention"`
}

// Concern is something that needs attention.
type Concern struct {
	Cause  Cause `json:"cause"`
	Object Ref   `json:"object"`
	// Pods counts the pods concerned.
	Pods    int    `json:"pods,omitempty"`
	Summary string `json:"summary"`
	// Command tells more.
	Command string `json:"command"`
}
