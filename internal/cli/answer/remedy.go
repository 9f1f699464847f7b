package answer

// Remedy is the identity of a piece of advice. Each has a case in TestRemedies, which follows it on real controllers
// and kubelets, or else a reason there why no test can.
type Remedy string

// Inspect changes nothing: its command shows more.
const Inspect Remedy = "Inspect"

// Remedies for what the API server refuses to create.
const (
	RaiseQuota           Remedy = "RaiseQuota"
	CoverWithQuota       Remedy = "CoverWithQuota"
	DeleteEndedPods      Remedy = "DeleteEndedPods"
	DeleteFinishedJobs   Remedy = "DeleteFinishedJobs"
	DeleteOldReplicaSets Remedy = "DeleteOldReplicaSets"
	DeleteLeftClaims     Remedy = "DeleteLeftClaims"
	SetRequiredResources Remedy = "SetRequiredResources"
	WidenLimitRange      Remedy = "WidenLimitRange"
	MeetPodSecurity      Remedy = "MeetPodSecurity"
	MendWebhook          Remedy = "MendWebhook"
	MeetRefusal          Remedy = "MeetRefusal"
	Retry                Remedy = "Retry"
)

// Remedies for a pod that has no node, or that holds up a rollout.
const (
	AllowUnavailable Remedy = "AllowUnavailable"
	UndoUpdate       Remedy = "UndoUpdate"
	ReplacePod       Remedy = "ReplacePod"
	MovePods         Remedy = "MovePods"
	AddNode          Remedy = "AddNode"
	LiftGate         Remedy = "LiftGate"
	NameScheduler    Remedy = "NameScheduler"
)

// Remedies for pods that a kubelet rejects.
const (
	AdoptNamespace      Remedy = "AdoptNamespace"
	UseHeadroom         Remedy = "UseHeadroom"
	DropNodeName        Remedy = "DropNodeName"
	ShrinkOldReplicaSet Remedy = "ShrinkOldReplicaSet"
	Enforce             Remedy = "Enforce"
	CleanRejected       Remedy = "CleanRejected"
	CreateAgain         Remedy = "CreateAgain"
)

// Remedies for a pod that is on a node.
const (
	RaiseMemoryLimit   Remedy = "RaiseMemoryLimit"
	RequestMemory      Remedy = "RequestMemory"
	LeaveFailingDriver Remedy = "LeaveFailingDriver"
	FreeRoomForResize  Remedy = "FreeRoomForResize"
	TakeResizeBack     Remedy = "TakeResizeBack"
)

// Remedies for a pod that will not go.
const (
	AskAboutNode     Remedy = "AskAboutNode"
	BringNodeBack    Remedy = "BringNodeBack"
	MarkOutOfService Remedy = "MarkOutOfService"
	MendNode         Remedy = "MendNode"
	ForceDelete      Remedy = "ForceDelete"
	RunFinalizer     Remedy = "RunFinalizer"
	RemoveFinalizer  Remedy = "RemoveFinalizer"
)

// Advice is a step that "why" suggests. Steps in a row that have the same remedy belong together.
type Advice struct {
	Remedy Remedy `json:"remedy"`
	Step   `json:",inline"`
}

// Advise puts a remedy into words. The command is empty if there is none.
func (r Remedy) Advise(text, command string) Advice {
	return r.Take(Step{Text: text, Command: command})
}

// Take makes a step part of the remedy.
func (r Remedy) Take(step Step) Advice { return Advice{Remedy: r, Step: step} }

// Risking adds what can go wrong.
func (a Advice) Risking(risk string) Advice {
	a.Risk = risk
	return a
}
