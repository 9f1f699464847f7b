// Command soak churns mixed workloads on real kubelets while it breaks the cluster's parts, and exits
// non-zero at the first promise that Headroom does not keep.
//
// The cluster has three NUMA nodes with agents, a node with none, two Headroom schedulers, the guard, and the stock
// scheduler placing bare pods on the same nodes. Lessons and Leases last only seconds, to fit more into a run. A seed
// fixes the changes and faults of each round, but not their timing. With -mode=off the run must fail.
//
// The first half of a run kills Headroom's processes and the API server. Throughout, kubelets are killed, agents hang,
// devices flap and device plugins fail. The later phases kill none of Headroom's processes, so that a leak has time to show.
//
// It checks that:
//
//   - Every pod comes to run or is held, and each kubelet rejects a pinned copy of each held pod.
//   - Each rejection of a pod that Headroom placed has a cause that could not be foreseen, such as missing facts, a race
//     or a failing device plugin. A restart of the API server excuses every node for a minute, while watches reconnect.
//   - No workload has more than 20 pods rejected or preempted on one node in 10 seconds.
//   - A standby takes over in time, and holds a pod for a rejection that it saw as a standby.
//   - Goroutines, open files and live heap return to about their first level when the cluster is emptied.
//   - No process exits, except a leader that has lost its Lease.
package main
