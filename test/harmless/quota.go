package main

import (
	"fmt"

	v1 "k8s.io/api/core/v1"

	"headroom.internal/headroom/test/objects"
)

// A usage is an amount of all that a story's quotas limit.
type usage struct {
	cpu               milliCPU
	pods, replicaSets int64
}

const replicaSetCount v1.ResourceName = "count/replicasets.apps"

func usageOf(list v1.ResourceList) usage {
	cpu, pods, replicaSets := list[v1.ResourceRequestsCPU], list[v1.ResourcePods], list[replicaSetCount]
	return usage{milliCPU(cpu.MilliValue()), pods.Value(), replicaSets.Value()}
}

// podUsage is what a namespace's pods are charged.
func podUsage(pods []*v1.Pod, namespace string) (u usage) {
	for _, pod := range pods {
		if pod.Namespace == namespace && !ended(pod) {
			u = u.plus(usage{cpu: requested(pod), pods: 1})
		}
	}
	return u
}

func (u usage) plus(more usage) usage {
	return usage{u.cpu + more.cpu, u.pods + more.pods, u.replicaSets + more.replicaSets}
}

func (u usage) covers(used usage) bool {
	return used.cpu <= u.cpu && used.pods <= u.pods && used.replicaSets <= u.replicaSets
}

// String has the form that objects.Resources reads.
func (u usage) String() string {
	return fmt.Sprintf("%s=%s %s=%d %s=%d", v1.ResourceRequestsCPU, u.cpu, v1.ResourcePods, u.pods, replicaSetCount, u.replicaSets)
}

func (u usage) quota() *v1.ResourceQuota { return objects.Quota("quota", u.String()) }
