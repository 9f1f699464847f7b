// Package agent keeps one node's NodeFacts current, and holds the Lease without which they do not count.
//
// # Sources
//
// Policies, options and allowed sysctls come from the kubelet's /configz or its process, and the machine's layout from
// sysfs. Both are read again when the kubelet restarts. What each pod holds comes from the checkpoints of the CPU,
// memory and device managers, which inotify watches. Nothing announces that a pod has ended or that a device plugin has
// died, so each second the agent calls GetAllocatableResources, and Get for a few pods in turn.
//
// It never calls List of the pod-resources API. That call makes the device manager forget a device whose Allocate is
// still in flight, so that two pods can get one GPU.
//
// # The order of reading
//
// The scheduler takes a listed pod's holdings as final. But the kubelet rewrites its checkpoints container by container,
// and leaves rejected and ended pods in them. So the agent first reads allocated_pods_state, to which a pod is added
// only once all of it is admitted, then the checkpoints, and last the kubelet's pods. It publishes a pod that was
// admitted at the first step and has not ended by the last.
//
// A memory block names its zones and its size, but not how much each zone gave. So when a block spans zones, or the
// blocks do not add up, the agent also publishes the memory manager's own books as memoryLedger.
//
// # Failures
//
// While the node cannot be read or the facts cannot be written, the last facts count for --grace-period, and then the
// agent gives up its Lease. When it is stopped it lets the Lease run for that long, so that an upgrade releases no held
// pod. It restores a NodeFacts that someone edits or deletes. /readyz fails while it holds no Lease, and /healthz only
// if it has stalled. /startupz passes after 30 seconds at the latest, so that an unreadable node stalls no upgrade.
//
// # Older kubelets
//
// The Pods API is on by default from 1.37. Without it the agent lists pods through /pods if it may. Otherwise it has
// only the UIDs in allocated_pods_state, and publishes no static pods and no hugepages taken by the host. With
// InPlacePodVerticalScaling off, which 1.34 allows, there is no such file and the agent needs /pods. These differences
// were read from each release's source. The tests use the older checkpoint formats, and a 1.37 kubelet with its Pods API off.
//
// # Limits
//
//   - An unhealthy free device that this process never saw healthy is in no zone, since the kubelet does not reveal it.
//   - A device whose plugin reports an empty topology is published like one that reports none.
//   - An agent that reads the kubelet's files between an edit and the kubelet's restart publishes the edit early.
//   - CPUs that came online after the kubelet started, and before the agent did, are published as reserved.
//   - Where securityfs is not mounted, the agent does not say whether the kubelet accepts AppArmor profiles.
//   - Sysfs does not say who uses a hugepage. So takenByHost is a lower bound, and its zone is a guess where pods'
//     memory is not pinned.
package agent
