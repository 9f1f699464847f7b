// Package packing ranks the nodes that admit a pod by what the pod would do to their NUMA zones.
//
// It prefers, in this order:
//
//  1. A node on which the pod can run: its host has left enough hugepages, and an unsafe sysctl is known to be allowed.
//  2. The nodes that best suit preferred affinities, spread constraints and PreferNoSchedule taints, since a user asked.
//  3. An aligned pod over a split one, then the fewest zones, then the nearest, since the pod runs faster.
//  4. The fewest devices left with too little CPU or memory beside them, since no pod could use those.
//  5. The zone with the least room left, so that other zones stay whole.
//  6. The zone with the most pods, since a zone with few soon empties by itself.
//  7. A node that is already in use, so that whole nodes stay free.
//  8. The lowest zone, since the kubelet takes the first that fits.
//  9. The fullest node and then the smallest, since the largest pods need the largest machines.
//
// A node whose zones are unknown competes while it is no fuller than the cluster's average, and wins if every other
// would split the pod or strand a device. A node that the model is in doubt about comes after those known to admit the pod.
// Under the policy none, only devices are packed, by node. An exporter tells
// neither distances nor how many pods a zone has, so those steps are left out for it.
package packing
