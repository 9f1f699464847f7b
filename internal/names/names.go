// Package names holds the identifiers on which Headroom's programs and manifests must agree.
package names

const (
	// Group is the API group, and the prefix of every label and annotation.
	Group = "headroom.internal"

	// Scheduler is the default profile, which pods name in spec.schedulerName.
	Scheduler = "headroom"
	// SchedulerLease is the scheduler's leader-election Lease, in kube-system.
	SchedulerLease = "headroom-scheduler"

	// ExemptNodeLabel set to "true" turns Headroom's own checks off for a node.
	ExemptNodeLabel = Group + "/exempt"

	// AgentLeaseLabel marks the Leases in kube-node-lease through which agents prove that they are alive.
	// The holder of such a Lease is the node's name.
	AgentLeaseLabel = Group + "/agent"
)
