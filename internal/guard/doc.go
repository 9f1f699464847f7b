// Package guard is the admission webhook that stops what no scheduler ever sees: updates that would lose running pods,
// and pinned pods that their kubelet would reject. Whatever goes wrong in it, the request passes.
//
// # Who gets an answer
//
// Each webhook is served at /NAME/KEY, with a random key that the guard writes into the webhook configuration beside
// the caBundle. Any other path gets 404, so only the API server gets an answer. Whoever may read webhook configurations
// can see the keys. To change them, remove the paths while the guard is scaled to zero.
//
// Replicas share one certificate through the Secret. The caBundle holds the last CA beside the new one, so that a
// renewal interrupts nothing.
//
// # What a forecast counts
//
// A new pod costs what the API server would charge, which the guard learns from a dry run. Its own preview webhook ends
// that dry run just before the quota check and hands the pod back, so that it works in a full namespace too. The API
// server's log and metrics show each as a rejection by that webhook. The new ReplicaSet or ControllerRevision, new
// volume claims and ResourceClaims made from templates count as well. The claims of a pod group's members, and those
// made for an extended resource, do not. Terminating pods count as gone.
//
// The guard warns in place of a denial if the dry run fails, if a mutation makes the pod break a LimitRange, or if the
// running pods show a mutation that the dry run does not get and with which nothing would be lost. An update under
// OnDelete is denied like any other, since operators use that strategy and then delete the pods.
//
// An update that quota lets finish is then played over the nodes, by package room. It is denied only where the
// replacement of a running pod is tied to a node that could not run it even when empty, and under OnDelete only if
// an operator owns the workload.
//
// # Pinned pods
//
// A pod that is handed over loses its nodeName. It gains an affinity for that node alone, a toleration of NoSchedule
// taints and the annotation pinned-to. The scheduler then treats it as its kubelet would: it does not preempt, and is
// not held by quota or by other pods' anti-affinity. If its node is deleted it gets its nodeName back, so that
// Kubernetes removes it.
//
// Each replica counts only the pinned pods that it let through itself. So a burst that is spread over two replicas can
// cost a few rejections, as can a pod that a scheduler binds at the same moment.
package guard
