// Package nodeadmission is the plugin that keeps a pod off the nodes whose kubelet is known to reject it.
//
// It decides again just before the bind, on the newest state of the node. For a pod with a volume claim, a device claim
// or a gang, it does so before anything is provisioned or released. From then on only proof of a rejection stops the
// bind. A controller's pod with an ephemeral volume is bound even then, because the volume may tie this pod to the node
// and its replacement is free to go elsewhere.
//
// Upstream honours only its own nominations, and keeps no NUMA zone for them. So this plugin also holds a pod that
// would take the room or the zone of any scheduler's nominee of the same or a higher priority, or that required
// anti-affinity keeps apart from a higher nominee.
//
// Where the order in which the members of a gang reach one node matters, they are bound in turn, the largest first.
package nodeadmission
