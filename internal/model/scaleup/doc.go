// Package scaleup decides which nodes to ask a cluster autoscaler for.
//
// An autoscaler counts room by totals, so it adds no node for a pod that only NUMA zones keep out. Headroom asks in the
// pod's stead with a placeholder: a pending pod that rules out every present node and every other placeholder's node.
// A placeholder requests no resources, so pods that fill its node do not push it on to another one. It stands for
// exactly one node, and a node that is already on its way satisfies it, so that making it again doubles nothing.
//
// A placeholder has the selectors and tolerations of its pod, and asks for the instance types and pools whose newest
// node would run that pod. Where several kinds would do, it can take several rounds, and the autoscaler may combine the
// instance type of one with the pool of another. On nodes without node.kubernetes.io/instance-type the placeholder does
// carry the pod's requests, so the autoscaler may add a second node if other pods fill the first.
//
// After a request that did not help, like pods of that namespace wait 15 minutes, which doubles up to a day. Headroom
// removes no node, and Karpenter may keep one that did not help for as long as the pod waits.
package scaleup
