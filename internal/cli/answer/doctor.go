package answer

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Doctor is the answer of "doctor".
type Doctor struct {
	Header `json:",inline"`
	// Verdict is Unhealthy if any problem is a fault, Unknown if a part or the nodes could not be judged, and else Healthy.
	Verdict Health     `json:"verdict"`
	Parts   List[Part] `json:"parts"`
	// Nodes are in order of name.
	Nodes List[NodeKnowledge] `json:"nodes"`
	// Problems has the faults first.
	Problems List[Problem] `json:"problems"`
}

// Health is the state of a part, or of the whole.
type Health string

// The states of health.
const (
	Healthy       Health = "Healthy"
	Unhealthy     Health = "Unhealthy"
	NotInstalled  Health = "NotInstalled"
	HealthUnknown Health = "Unknown"
)

// Part is the scheduler, the agent or the guard.
type Part struct {
	Name    string `json:"name"`
	State   Health `json:"state"`
	Summary string `json:"summary"`
	// Images are those of its pods.
	Images List[string] `json:"images"`
}

// Layer is the best knowledge by which a node is judged.
type Layer string

// The layers.
const (
	LayerFacts    Layer = "Facts"
	LayerTopology Layer = "Topology"
	LayerAPI      Layer = "API"
	LayerUnknown  Layer = "Unknown"
)

// NodeKnowledge is what Headroom knows of one node.
type NodeKnowledge struct {
	Name      string    `json:"name"`
	State     NodeState `json:"state"`
	Knowledge Layer     `json:"knowledge"`
	// Facts is the agent's report, and Topology an exporter's.
	Facts    Report `json:"facts"`
	Topology Report `json:"topology"`
	// Problems are the causes of those that name this node.
	Problems List[ProblemCause] `json:"problems"`
}

// Report is the standing of one source of knowledge.
type Report struct {
	State ReportState `json:"state"`
	// At is when the agent last vouched for its facts, or the exporter last wrote. It is null if there is no record.
	At *metav1.Time `json:"at"`
	// Age is the time since then, for people.
	Age string `json:"age,omitempty"`
}

// ReportState tells whether a report counts.
type ReportState string

// The states of a report.
const (
	ReportLive      ReportState = "Live"
	ReportStale     ReportState = "Stale"
	ReportMalformed ReportState = "Malformed"
	ReportAbsent    ReportState = "Absent"
	ReportUnknown   ReportState = "Unknown"
)

// Problem is something wrong with a part, or something that Headroom cannot see on some nodes.
type Problem struct {
	Cause ProblemCause `json:"cause"`
	// Fault is false for a limit that comes with the cluster, or with how Headroom was installed.
	Fault bool `json:"fault"`
	// Part is the name of the part to blame, if any.
	Part    string `json:"part,omitempty"`
	Summary string `json:"summary"`
	// BlindTo is what Headroom cannot foresee as a result.
	BlindTo string       `json:"blindTo,omitempty"`
	Nodes   List[string] `json:"nodes"`
	// Steps speak of the first of the nodes.
	Steps List[Step] `json:"steps"`
}

// ProblemCause names a kind of problem.
type ProblemCause string

// The problems of a part.
const (
	ProblemNoLeader         ProblemCause = "NoLeader"
	ProblemPodsMissing      ProblemCause = "PodsMissing"
	ProblemObjectMissing    ProblemCause = "ObjectMissing"
	ProblemGuardUnreachable ProblemCause = "GuardUnreachable"
	ProblemNotEnforcing     ProblemCause = "NotEnforcing"
)

// The problems of a node.
const (
	ProblemExempt            ProblemCause = "Exempt"
	ProblemNoAgent           ProblemCause = "NoAgent"
	ProblemUnsupportedNode   ProblemCause = "UnsupportedNode"
	ProblemNodeDown          ProblemCause = "NodeDown"
	ProblemAgentStarting     ProblemCause = "AgentStarting"
	ProblemAgentNotRunning   ProblemCause = "AgentNotRunning"
	ProblemAgentNotVouching  ProblemCause = "AgentNotVouching"
	ProblemMalformedFacts    ProblemCause = "MalformedFacts"
	ProblemMalformedTopology ProblemCause = "MalformedTopology"
	ProblemExporterBehind    ProblemCause = "ExporterBehind"
	ProblemZonesUnknown      ProblemCause = "ZonesUnknown"
	ProblemNoPodsAPI         ProblemCause = "NoPodsAPI"
	ProblemNewerKubelet      ProblemCause = "NewerKubelet"
)
