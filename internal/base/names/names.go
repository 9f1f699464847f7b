// Package names holds the identifiers on which Headroom's programs and manifests must agree.
package names

const (
	// Group is the API group, and the prefix of every label and annotation.
	Group = "headroom.internal"

	// Scheduler is the default profile, which pods name in spec.schedulerName.
	Scheduler = "headroom"
	// SchedulerLease is the scheduler's leader-election Lease, in kube-system.
	SchedulerLease = "headroom-scheduler"
	// StockSchedulerLease is kube-scheduler's, which Headroom takes when it is the only scheduler.
	StockSchedulerLease = "kube-scheduler"

	// ProfilesAnnotation on the scheduler's Lease holds the leader's identity and profiles as JSON.
	ProfilesAnnotation = Group + "/profiles"

	// NameLabel and ComponentLabel mark the objects of an install.
	NameLabel      = "app.kubernetes.io/name"
	ComponentLabel = "app.kubernetes.io/component"

	// ExemptNodeLabel set to "true" turns Headroom's own checks off for a node.
	ExemptNodeLabel = Group + "/exempt"

	// PolicyAnnotation on a pod names a topology policy. The pod goes only where a kubelet with that policy would admit it.
	PolicyAnnotation = Group + "/topology-policy"

	// ModeLabel set to "warn" or "enforce" on a namespace takes the place of the scheduler's and the guard's own mode there.
	ModeLabel = Group + "/mode"
	// These are the reasons of the Events that say what enforce mode would have done: held a pod, denied a pod, or denied an update.
	HoldWaived   = "HoldWaived"
	DenialWaived = "DenialWaived"
	UpdateWaived = "UpdateWaived"

	// AgentLeaseLabel marks the Leases in kube-node-lease through which agents prove that they are alive.
	// The holder of such a Lease is the node's name.
	AgentLeaseLabel = Group + "/agent"

	// Guard names the guard's Service, Secret and both webhook configurations.
	Guard = "headroom-guard"
	// GuardLabel set to "off" on a namespace keeps its requests from the guard.
	GuardLabel = Group + "/guard"
	// AdoptLabel set to "true" on a namespace has the guard give its new pods to the scheduler.
	AdoptLabel = Group + "/adopt"
	// ForceAnnotation on a workload lets through the one update whose token, given in the refusal, it holds.
	ForceAnnotation = Group + "/force"
	// PinnedAnnotation holds the spec.nodeName that the guard took from a pod to hand it to the scheduler.
	// The scheduler must never preempt for such a pod. Its preemptionPolicy cannot say so, because the API server
	// refuses a policy that differs from the priority class's.
	PinnedAnnotation = Group + "/pinned-to"
)
