// Package cluster runs a throwaway Kubernetes cluster as child processes: etcd, the API server, the
// workload controllers, and upstream kubelets on invented machines. Only the container runtime is fake.
//
// It needs Linux and Go. It listens on loopback only, and leaves no process or file behind however its
// caller ends. Tests use it through package harness.
//
// Each kubelet is the root of a user and mount namespace of its own, because as real root it would change the machine's
// kernel settings. Headroom's programs run under their ServiceAccounts, with the rights and arguments of manifests/full.
//
// HEADROOM_CLUSTER_LOGS names a folder that gets every process's log. HEADROOM_CLUSTER_BIN names one for the upstream
// programs, which several checkouts can share. TMPDIR holds the cluster's folder, unless it is too long for a socket's
// path or closed to the kubelets.
//
// It differs from a real cluster in these ways:
//
//   - Containers run until they are stopped, and count as ready at once. objects.CompletingImage exits with 0, and
//     objects.OOMKilledImage is killed at every start.
//   - There are no cgroups, pod network, Services or DNS, and pods get no ServiceAccount token.
//   - Pods tolerate an unreachable node for 1 second. Kubelets look at their status and static pods every 2 seconds.
//   - Kubelets use the administrator's credentials, and API Priority and Fairness is off.
//   - EmulatedVersion applies to the control plane. The kubelets stay at the release in go.mod.
package cluster
