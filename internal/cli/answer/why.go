package answer

import (
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.internal/headroom/internal/simulate"
)

// Why is the answer of "why".
type Why struct {
	Header  `json:",inline"`
	Subject Ref `json:"subject"`
	// Healthy is true when every finding is past.
	Healthy bool `json:"healthy"`
	// Pods counts the subject's pods, and HealthyPods those that are ready or have succeeded.
	Pods        int           `json:"pods"`
	HealthyPods int           `json:"healthyPods"`
	Findings    List[Finding] `json:"findings"`
	// Pinning has an entry for each kind of pod that the subject has.
	Pinning []Pinning `json:"pinning,omitempty"`
}

// Cause is a kind of trouble.
type Cause string

// Why a pod has no node.
const (
	// Unschedulable means that no node takes the pod.
	Unschedulable Cause = "Unschedulable"
	// NoScheduler means that no scheduler has answered for 10 seconds.
	NoScheduler Cause = "NoScheduler"
	// Gated means that the pod has a scheduling gate.
	Gated Cause = "Gated"
)

// Why a pod does not exist.
const (
	// RefusedByQuota means that a quota is too small, requires a value that is missing, or must exist and does not.
	RefusedByQuota Cause = "RefusedByQuota"
	// RefusedByLimitRange means that the pod or its claim breaks a LimitRange.
	RefusedByLimitRange Cause = "RefusedByLimitRange"
	// NotCreated means that something else refuses the pod, such as Pod Security or a webhook, or that no reason is known.
	NotCreated Cause = "NotCreated"
)

// Why a workload has pods of an earlier template.
const (
	// NotUpdated means that an update is under way, or that its controller has not acted on it.
	NotUpdated Cause = "NotUpdated"
	// WrongRevision means that an ailing pod of an earlier template stays until someone deletes it.
	WrongRevision Cause = "WrongRevision"
)

// What became of a pod on its node.
const (
	// Rejected means that a kubelet did not admit the pod.
	Rejected Cause = "Rejected"
	// RejectedAfterRestart means that a kubelet restarted and rejected a pod that had been running.
	RejectedAfterRestart Cause = "RejectedAfterRestart"
	// Stuck means that the pod is overdue in Terminating, or is on a lost node.
	Stuck Cause = "Stuck"
	// OOMKilled means that a container was killed for lack of memory.
	OOMKilled Cause = "OOMKilled"
	// ResourceNotListed means that the pod runs without a device that its node does not list.
	ResourceNotListed Cause = "ResourceNotListed"
	// RuntimeUnsupported means that the node's container runtime cannot start the pod.
	RuntimeUnsupported Cause = "RuntimeUnsupported"
	// DevicesNotPrepared means that a DRA driver fails to prepare the pod's devices.
	DevicesNotPrepared Cause = "DevicesNotPrepared"
	// Failed means that an admitted pod, or a Job, has failed.
	Failed Cause = "Failed"
	// NotReady means that the pod has a node and is not ready.
	NotReady Cause = "NotReady"
	// ResizeStuck means that the kubelet has put off, turned down or failed a resize.
	ResizeStuck Cause = "ResizeStuck"
)

// Causes that only the overview gives.
const (
	// NodeDown means that a node is lost or not ready.
	NodeDown Cause = "NodeDown"
	// NodePressure means that a node is short of memory, disk or process IDs.
	NodePressure Cause = "NodePressure"
	// HiddenStaticPods means that a node runs static pods which the API does not show.
	HiddenStaticPods Cause = "HiddenStaticPods"
	// QuotaFull means that a quota has nothing left of some resource.
	QuotaFull Cause = "QuotaFull"
)

// Finding is one cause, shared by some pods.
type Finding struct {
	Cause Cause `json:"cause"`
	// Past marks what is left of trouble from which the subject has recovered.
	Past    bool   `json:"past,omitempty"`
	Summary string `json:"summary"`
	// Count is the number of pods concerned, and Examples names the first few of those that exist.
	Count    int          `json:"count"`
	Examples List[string] `json:"examples"`
	Evidence List[string] `json:"evidence"`
	Next     List[Advice] `json:"next"`

	// Room is given for a pod that would run if others were moved. Next then has the steps that move them.
	Room *Room `json:"room,omitempty"`

	// At most one of these is set, by cause.
	Obstacles *Obstacles  `json:"obstacles,omitempty"`
	Rejection *Rejection  `json:"rejection,omitempty"`
	Stuck     *StuckPod   `json:"stuck,omitempty"`
	OOM       *OOM        `json:"oom,omitempty"`
	Quota     []Shortfall `json:"quota,omitempty"`

	// Leftovers hold part of a quota that is too small.
	Leftovers []Leftover `json:"leftovers,omitempty"`
	// NodeRequest is set for a held pod if Headroom asks an autoscaler for nodes.
	NodeRequest *NodeRequest `json:"nodeRequest,omitempty"`
}

// NodeRequest is how a pod's request for a new node stands.
type NodeRequest struct {
	Stage   string `json:"stage"`
	Message string `json:"message"`
}

// Obstacles is what each node says to one pod.
type Obstacles struct {
	Groups List[NodeGroup] `json:"groups"`
	// Open are the nodes that would take it.
	Open []string `json:"open,omitempty"`
	// Wait says what it must first wait for, if that is so on each of them.
	Wait string `json:"wait,omitempty"`
	// Explanation gives the amounts and what would help, as Headroom's scheduler words them.
	Explanation string `json:"explanation,omitempty"`
	// UnseenByAutoscaler is true when the stock filters pass on some node, so that an autoscaler sees no need for another.
	UnseenByAutoscaler bool `json:"unseenByAutoscaler"`
	// TooLargeForZones is true when no node that the pod may use could align it, even when empty.
	TooLargeForZones bool `json:"tooLargeForZones,omitempty"`
	// Tied is true when no node is open and the pod can go to only one, so that a new node would not help.
	Tied bool `json:"tied,omitempty"`
}

// NewObstacles copies what is promised of a survey, so that the simulator stays free to change.
func NewObstacles(o *simulate.Obstacles) *Obstacles {
	obstacles := &Obstacles{Open: o.Open, Wait: o.Wait, Explanation: o.Explanation, UnseenByAutoscaler: o.UnseenByAutoscaler, TooLargeForZones: o.TooLargeForZones,
		Tied: o.Tied}
	for _, g := range o.Groups {
		obstacles.Groups = append(obstacles.Groups, NodeGroup{Filter: g.Filter, Reason: g.Reason, Nodes: g.Nodes})
	}
	return obstacles
}

// NodeGroup is the nodes that refuse a pod for the same reason.
type NodeGroup struct {
	// Filter is the scheduler plugin that refuses.
	Filter string       `json:"filter"`
	Reason string       `json:"reason"`
	Nodes  List[string] `json:"nodes"`
}

// Rejection describes pods that kubelets rejected for one reason.
type Rejection struct {
	// Reason is the kubelet's, such as OutOfcpu, and Message that of the latest pod.
	Reason  string `json:"reason"`
	Message string `json:"message"`
	// Nodes counts the pods by node.
	Nodes map[string]int `json:"nodes"`
	First metav1.Time    `json:"first"`
	Last  metav1.Time    `json:"last"`
	// PerMinute is the rate between First and Last. Only a storm has one.
	PerMinute float64 `json:"perMinute,omitempty"`
}

// Hold is what keeps a pod from going away.
type Hold string

// The holds.
const (
	HeldByLostNode   Hold = "LostNode"
	HeldByFinalizer  Hold = "Finalizer"
	HeldByVolume     Hold = "Volume"
	HeldByContainers Hold = "Containers"
	HeldByKubelet    Hold = "Kubelet"
)

// StuckPod describes the pod that has been stuck the longest.
type StuckPod struct {
	// Since is when it should have gone or, if nobody has deleted it, when its node was lost.
	Since      metav1.Time  `json:"since"`
	Node       string       `json:"node,omitempty"`
	HeldBy     List[Hold]   `json:"heldBy"`
	Finalizers []string     `json:"finalizers,omitempty"`
	Blocks     List[string] `json:"blocks"`
}

// OOM describes a container that is killed for lack of memory.
type OOM struct {
	Container string `json:"container"`
	Restarts  int32  `json:"restarts"`
	// Limit is null for a container that has none. The other fields are then null too.
	Limit *resource.Quantity `json:"limit"`
	// LimitOwner is the object to change.
	LimitOwner *Ref `json:"limitOwner"`
	// Higher is the limit that was tried against the node and the namespace's quotas and LimitRanges.
	Higher    *resource.Quantity `json:"higher"`
	FitsNode  *bool              `json:"fitsNode"`
	FitsQuota *bool              `json:"fitsQuota"`
}
