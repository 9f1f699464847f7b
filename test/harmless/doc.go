// Command harmless plays seeded random stories on real kubelets, first under the stock scheduler and then under
// Headroom, and exits non-zero if Headroom ever does worse.
//
// A story has two tenants, one node and three episodes: preemption, slow termination, a resize, pinned pods, or a
// rollout under quota or under a mutating policy. Sizes are drawn from what is free, so that pods just fit or just miss.
// A failure prints the command that replays it. `make harmless PREBUILT=DIR` tests another release's programs: release
// 96ff86d fails stories 6, 18, 31, 38 and 43 of seed 1, among others.
//
// After each step, every workload must have at least as many running pods as under stock, no more pods may have been
// evicted, and a rollout that stock finishes must finish. If the kubelet rejects stock's preemptor and evictions can
// clear a zone, Headroom must run it with no needless victim. The judge shares no code with the product, and reads the
// zones from the kubelet's own checkpoint.
//
// The result does not depend on luck. A step ends when the objects show that nothing is left to do. With one node and a
// priority for each workload there are no ties, and only one workload waits at a time. A story ends early once the two
// nodes differ in a way that is no harm.
//
// It misses a hold that is shorter than -patience, and a harm that needs a race shows only in runs that lose the race.
// No story chooses between nodes or breaks anything, which the soak does.
package main
