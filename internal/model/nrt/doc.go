// Package nrt judges pods by a NodeResourceTopology, which a third party's exporter publishes.
//
// Such an object gives sums for each zone. It does not say which pod holds what, it leaves out what init
// containers still hold and how memory has grouped the zones, and it lags. So a pod is refused only if no
// choice of zones would do (proof.go), and it waits for the next report, for a while, if it may not fit
// beside pods that have come or gone since (model.go). A report that its Node belies proves nothing (node.go).
//
// # What is read
//
// The policy and the scope come from the attributes topologyManagerPolicy and topologyManagerScope, or from the older
// topologyPolicies, and default to none and container. Amounts come from the zones of type Node that are named
// node-<id>. A resource that is not listed is not aligned. The pod fingerprint, by the method all or
// with-exclusive-resources, tells which pods the amounts cover. Without one, the sums and the time of the last write do.
//
// The object has no cores and no device health, so full-pcpus-only and unhealthy devices are not foreseen. The option
// align-by-socket is taken to be off. A node with something allocatable in more than 8 zones is not judged.
//
// # Reports that prove nothing
//
// A report contradicts its Node if the zones' allocatable amounts do not add up to the Node's. Node Feature Discovery
// reads them only when it starts, as does the resource topology exporter unless told to refresh. Both lose the zones
// after a gap in the IDs. A device in several zones is listed in each, so a resource whose devices add up to more than
// the Node has is left out, and the rest is judged.
//
// A report is outdated if the Node was created, or its Ready condition changed, after the last write, or if it has
// missed a pod for a long time. One case cannot be seen: the exporter is gone, and the kubelet restarts with another
// policy while it stays Ready.
//
// # Pods that come and go
//
// A pod that was placed since the last write counts at once. One that has left is credited to the zones in which it can
// have been. Where the verdict hangs on an order or a zone that is not known, the pod waits for the next write, but
// only briefly, so that a stopped exporter never blocks a node. The price is that a static pod with no mirror looks
// like a pod that has left. Preemption picks victims that free enough wherever they lie, which can be more victims than
// the agent's facts would need.
package nrt
