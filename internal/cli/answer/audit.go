package answer

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	configv1 "headroom.internal/headroom/pkg/apis/config/v1"
)

// Audit is the answer of "audit".
type Audit struct {
	Header `json:",inline"`
	// Namespace is empty for all of them.
	Namespace string   `json:"namespace,omitempty"`
	Evidence  Evidence `json:"evidence"`
	// Namespaces are those in which something was found.
	Namespaces List[NamespaceAudit] `json:"namespaces"`
}

// Evidence says how far back an audit can see.
type Evidence struct {
	// EventsSince is when the oldest Event that is left was last written. It is null if there is none.
	EventsSince *metav1.Time `json:"eventsSince"`
	// RejectedPodsSince is the time of the oldest rejection whose pod still exists, or null.
	RejectedPodsSince *metav1.Time `json:"rejectedPodsSince"`
}

// NamespaceAudit is what was found in one namespace.
type NamespaceAudit struct {
	Name string `json:"name"`
	// Mode is what the namespace's label chooses, if anything.
	Mode      configv1.Mode       `json:"mode,omitempty"`
	Workloads List[WorkloadAudit] `json:"workloads"`
}

// WorkloadAudit is what was found for one topmost owner, or for a pod that has none.
// Deleted pods whose owner is unknown share one, of the kind Pod, with "*" for the generated end of their names.
type WorkloadAudit struct {
	Workload Ref                `json:"workload"`
	Rejected List[RejectedPods] `json:"rejected"`
	Waived   List[Waiver]       `json:"waived"`
	// Rollout is set if quota would strand the next rollout, even with unchanged resources.
	Rollout *Forecast         `json:"rollout,omitempty"`
	Restart List[RestartRisk] `json:"restart"`
}

// RejectedPods are the pods of one workload that kubelets rejected for one reason.
type RejectedPods struct {
	Rejection `json:",inline"`
	Pods      int `json:"pods"`
	// Loop marks a workload whose replacements met the same fate again and again.
	Loop       bool       `json:"loop"`
	Prevention Prevention `json:"prevention"`
	// Explanation gives the amounts and the remedy of a rejection that is foreseen.
	Explanation string `json:"explanation,omitempty"`
}

// Prevention is what an enforcing Headroom does about a kind of rejection.
type Prevention string

const (
	// Foreseen means that Headroom refuses that node to the latest of the pods, as the node is now.
	Foreseen Prevention = "Foreseen"
	// Learnt means that nothing proves the rejection now, so Headroom could only learn from it and stop the repeats.
	Learnt Prevention = "Learnt"
	// NotPrevented is for pods that were running until their kubelet restarted.
	NotPrevented Prevention = "None"
)

// Waived is what warn mode did not do.
type Waived string

// The waivers.
const (
	WaivedHold         Waived = "HoldPod"
	WaivedPodDenial    Waived = "DenyPod"
	WaivedUpdateDenial Waived = "DenyUpdate"
)

// Waiver counts the pods or updates that enforce mode would have stopped, by what then became of them.
type Waiver struct {
	Would Waived `json:"would"`
	Count int    `json:"count"`
	// Failed counts the pods that a kubelet rejected, and the updates after which a pod could not be created.
	Failed int `json:"failed"`
	// Ran counts the pods that started, and the updates that got a new pod running with no such failure.
	Ran int `json:"ran"`
	// Unknown counts those that have done neither, or left no evidence.
	Unknown int         `json:"unknown"`
	Last    metav1.Time `json:"last"`
	// Message is that of the latest Event.
	Message string `json:"message"`
}

// RestartRisk is the running pods that their kubelets would fail, for one reason, if they restarted now.
type RestartRisk struct {
	// Reason is the one that the kubelet would give.
	Reason string       `json:"reason"`
	Pods   List[string] `json:"pods"`
	// Explanation is that of the first pod.
	Explanation string `json:"explanation"`
}
