// Package evict forecasts evictions: those of a drain, and those that would make room for a held pod. It evicts nothing.
//
// A drain is played with the largest pods first and with the smallest first, and the worse outcome is shown. A
// replacement is taken to be like the pod that it replaces, and to become ready.
//
// The search for room never moves a pod that has no controller, belongs to a DaemonSet or a pod group, is static,
// critical or created with nodeName, is marked safe-to-evict "false" or do-not-disrupt, has an unknown scheduler, or is
// an operator's and runs to completion. It also leaves a pod for now if its budget allows no eviction or cannot be read,
// its Job would fail, its StatefulSet waits for another pod, its namespace is over quota, or the stock scheduler might
// send it to a kubelet that rejects it. It is least willing to move a Job's pods, then those with an emptyDir, then
// those of higher priority, then larger ones.
package evict
