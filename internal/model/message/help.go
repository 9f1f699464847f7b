package message

// Help is what would help a pod that has no node, where no refusal.Refusal says so. Each has a case in TestRemedies,
// which follows it on real kubelets, or else a reason there why no test can.
type Help string

// Help with amounts.
const (
	FreeOrAddNode  Help = "lower the request, free that much or add a node"
	AddLargerNode  Help = "lower the request or add a larger node"
	OpenLargerNode Help = "lower the request or open a larger node to it"
	CorrectName    Help = "correct the name or install its device plugin"
	SetPagesAside  Help = "correct the size or set such pages aside on a node"
	RaiseQuota     Help = "raise it to %s, or remove pods"
)

// Help with the stock filters whose refusals have no amounts.
const (
	CheckDeviceClaims Help = "check its resource claims, or free the devices that they ask for"
	LoosenPodAffinity Help = "add a node, or loosen its pod affinity and anti-affinity"
	LoosenSpread      Help = "add a node to the emptiest domain, or loosen its spread constraints"
	AddNodeInZone     Help = "add a node in the zone of its volume"
	CheckVolumeClaims Help = "check its volume claims, and that their volumes can reach a node"
	DetachVolumes     Help = "detach volumes from a node, or add one"
	StopVolumeUser    Help = "stop the pod that uses its volume"
	UpgradeNode       Help = "upgrade a node so that it declares the features that the pod uses"
	LoosenSelector    Help = "loosen its node selector or affinity, or label a node to match"
	TolerateTaints    Help = "tolerate the taints of a node, or add a node without them"
	Uncordon          Help = "uncordon a node, or add one"
)

// Help with what a scheduler has learnt.
const (
	MendDriver      Help = "mend the driver there, or the claim's configuration"
	UseOneScheduler Help = "have one scheduler place both pods, since the stock scheduler does not honour another's nomination"
)

func (h Help) sentence() string { return RemedyLead + string(h) + "." }
