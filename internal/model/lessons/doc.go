// Package lessons says which pods should stay off a node, given what its kubelet has rejected.
//
// A lesson holds the pods that it covers until its wait ends, or until the node changes in a way that could have
// removed the cause. Then one pod, the probe, may try. If it starts the lesson is dropped, and if it is rejected the
// wait doubles. A lesson that no pod tries is forgotten once its wait has passed a second time.
//
// What a lesson covers, and which change ends it early, depends on what the kubelet said:
//
//   - It lacks an amount. The lesson covers pods that need more than was left, until enough leaves or allocatable grows.
//   - A sysctl is not allowed. It covers pods that set that sysctl, until the node restarts.
//   - It has too few healthy devices. It covers pods that ask for as many, until allocatable grows or a holder leaves.
//   - A device plugin's call failed. It covers that namespace's pods that ask for as many, until allocatable grows.
//   - Anything else. It covers that namespace's pods of the same shape, until the condition, label or taint changes, or a
//     pod leaves that held exclusive CPUs, hugepages, a device, the host port or much pinned memory.
//
// All of a node's lessons end when it reboots, is upgraded, becomes Ready again or gets an agent. Nothing is learnt from
// an eviction, from a running pod that fails when its kubelet restarts, or from a pod that the profile would have kept
// off the node. A lesson never starts a preemption.
//
// A kubelet cannot tell a broken DRA driver from a bad claim. So a failure to prepare devices closes the node only to
// the pods of that namespace that ask for the same classes with the same configuration. After one failure another pod
// tries, in case a single device is bad. After more, the wait starts at the longest backoff and doubles up to an hour.
// The node opens as soon as any such pod gets its devices.
package lessons
