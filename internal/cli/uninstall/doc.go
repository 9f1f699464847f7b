// Package uninstall finds what still depends on Headroom, and removes Headroom once nothing does.
//
// It tries every deletion as a dry run first. It then removes the webhooks and looks for dependents once more, so that
// it can stop with the scheduler untouched. The alerts and the programs follow, then the RBAC before the policies that
// limit it, and last the Secret, the CRD, the Leases and what requests for nodes have left. An interrupted run can be
// repeated. A namespace that the chart made for the agent goes too, unless it has other pods or volume claims.
package uninstall
