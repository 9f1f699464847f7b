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
	// ProblemNoLeader means that no scheduler of Headroom's holds the Lease. One under a Lease of another name is not seen.
	ProblemNoLeader ProblemCause = "NoLeader"
	// ProblemPodsMissing means that a part lacks pods.
	ProblemPodsMissing ProblemCause = "PodsMissing"
	// ProblemObjectMissing means that a part lacks its CRD, admission policy or webhooks.
	ProblemObjectMissing ProblemCause = "ObjectMissing"
	// ProblemGuardUnreachable means that the API server gets no answer from the guard, so every request passes.
	ProblemGuardUnreachable ProblemCause = "GuardUnreachable"
	// ProblemNotEnforcing means that a profile has checks turned off. It is no fault.
	ProblemNotEnforcing ProblemCause = "NotEnforcing"
)

// The problems of a node.
const (
	// ProblemExempt means that the node's label turns Headroom's checks off. It is no fault.
	ProblemExempt ProblemCause = "Exempt"
	// ProblemNoAgent means that no agent is meant to run on the node. It is no fault.
	ProblemNoAgent ProblemCause = "NoAgent"
	// ProblemUnsupportedNode means that the agent cannot serve such a node. It is no fault.
	ProblemUnsupportedNode ProblemCause = "UnsupportedNode"
	// ProblemNodeDown means that the node has no facts because it is down. It is no fault.
	ProblemNodeDown ProblemCause = "NodeDown"
	// ProblemAgentStarting means that the agent has only just started. It is no fault.
	ProblemAgentStarting ProblemCause = "AgentStarting"
	// ProblemAgentNotRunning means that the node's agent does not run.
	ProblemAgentNotRunning ProblemCause = "AgentNotRunning"
	// ProblemAgentNotVouching means that the agent runs, but cannot read the node or publish its facts.
	ProblemAgentNotVouching ProblemCause = "AgentNotVouching"
	// ProblemMalformedFacts means that the agent's report contradicts itself.
	ProblemMalformedFacts ProblemCause = "MalformedFacts"
	// ProblemMalformedTopology means that the exporter's report contradicts itself.
	ProblemMalformedTopology ProblemCause = "MalformedTopology"
	// ProblemExporterBehind means that the exporter's report has missed a pod for over 2 minutes.
	ProblemExporterBehind ProblemCause = "ExporterBehind"
	// ProblemZonesUnknown means that the node is beyond the NUMA model. It is a fault if an exporter's report is not trusted.
	ProblemZonesUnknown ProblemCause = "ZonesUnknown"
	// ProblemNoPodsAPI means that the kubelet is older than 1.37, so the agent may not see its static pods. It is no fault.
	ProblemNoPodsAPI ProblemCause = "NoPodsAPI"
	// ProblemNewerKubelet means that the kubelet is newer than Headroom. It is no fault.
	ProblemNewerKubelet ProblemCause = "NewerKubelet"
)
