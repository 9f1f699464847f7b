// Package numa admits a pod as the kubelet's topology, CPU, memory and device managers would.
//
// A Node is one reading of a node's facts, a View is that node with a given set of pods on it, and View.Admit
// judges one more pod. The rules restate pkg/kubelet/cm of Kubernetes 1.37, and the tests in ./oracle hold them to it.
//
// # What is modelled
//
//   - The topology manager: all four policies, both scopes, prefer-closest-numa-nodes and max-allowable-numa-nodes.
//   - The static CPU policy: reserved CPUs, the order in which CPUs are picked, full-pcpus-only, align-by-socket,
//     distribute-cpus-across-numa, distribute-cpus-across-cores, prefer-align-cpus-by-uncorecache and strict-cpu-reservation.
//   - The Static memory policy: ordinary memory, each hugepage size, groups of zones, and what init containers leave behind.
//   - Devices in one zone, several or none, healthy or not, with every pick that the kubelet or a plugin may make.
//   - Init containers, sidecars, zero quantities, and pod-level resources with PodLevelResourceManagers on or off.
//
// A refusal lists every resource that is short. The first is the one that the kubelet would report. Each later one is
// what it would report if the pod did not ask for those before.
//
// # Large machines
//
// The model holds 8 zones. On a larger machine it counts only the zones that have CPUs, memory that can be pinned, or
// devices that a policy aligns. A GB200 shows 34 zones, of which 2 usually count. That does not work under best-effort
// with Static memory, which can pin memory to any zone. With more than 8 zones that count, the model still counts CPUs
// and devices under the policy none, if memory is not pinned and all cores and sockets are alike. Otherwise the verdict
// is unknown. So it is with a zone ID above 63, a CPU ID above 1023, or more than 128 sockets or last-level caches,
// 4 hugepage sizes or 64 groups of devices. The limits on work for one pod are in steps.go.
//
// # Pods in flight
//
// A pod that is on the node but not yet in its facts is in flight. The kubelet may admit those pods and the new one in
// any order, and their init containers may give memory back at any moment. Only two things are fixed: the new pod comes
// after every pod that has left, and after every pod whose status has a start time.
//
// The new pod is admitted if it passes in every order and makes no other pod fail. It is refused if it fails whenever
// it comes last. Otherwise it waits for the next report. Orders that reach the same state are searched as one, so a
// burst of replicas fills a node without waiting. If the search runs out of steps, a fixed sample of orders decides,
// and an order outside the sample may still reject a pod.
//
// # What it cannot foresee
//
//   - A device plugin that fails a call, or a device whose health changes after the last report.
//   - A pod that came and went between two reports, and so moved a pod that is still in flight.
//   - An init container of a reported pod that gives its memory back just before the new pod arrives.
//   - A kubelet that hands a CPU out twice, on a machine with unequal cores or sockets. Its facts count as malformed.
//   - A kubelet that loses memory when it frees a group's block together with one inside the group. The next report shows it.
//   - A kubelet that takes too long to admit a pod. It tries every set of zones for Static memory, and before 1.36 for devices.
//
// # Older kubelets
//
// The model follows the version in the facts, and takes a newer kubelet for 1.37. Only 1.37 is under the oracle. These
// differences were read from the source of 1.34.1, 1.34.4, 1.35.0, 1.35.12, 1.36.0 and 1.36.8, and have table tests.
//
//   - In 1.34 and 1.35, device hints range over all zones, also those without such a device. The model follows that.
//   - Up to 1.36, distribute-cpus-across-numa ignores align-by-socket and never shrinks a zone's share. The model follows that.
//   - In 1.36, PodLevelResourceManagers treats containers with no memory of their own differently. Such a node is unknown.
//   - In 1.34, the device manager does not skip a resource that DRA provides. The model skips it, and holds no pod for it.
package numa
