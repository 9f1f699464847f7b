package objects

import (
	"fmt"

	coordinationv1 "k8s.io/api/coordination/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/pkg/apis/nodefacts/v1alpha1"
)

// AgentLease vouches for a node's facts for longer than any test runs.
func AgentLease(node string) *coordinationv1.Lease {
	return &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Namespace: v1.NamespaceNodeLease, Name: "headroom-" + node, Labels: map[string]string{names.AgentLeaseLabel: "true"}},
		Spec:       coordinationv1.LeaseSpec{HolderIdentity: &node, LeaseDurationSeconds: new(int32(600)), RenewTime: new(metav1.NowMicro())},
	}
}

// ZonedFacts is the facts of a node that admits no container which spans zones, with the given number of CPUs in each.
func ZonedFacts(node string, cpus ...int) *v1alpha1.NodeFacts {
	facts := &v1alpha1.NodeFacts{
		TypeMeta:   metav1.TypeMeta{APIVersion: v1alpha1.SchemeGroupVersion.String(), Kind: "NodeFacts"},
		ObjectMeta: metav1.ObjectMeta{Name: node},
	}
	facts.Spec.Kubelet = v1alpha1.KubeletSettings{
		TopologyManagerPolicy: "single-numa-node", TopologyManagerScope: "container", CPUManagerPolicy: "static", MemoryManagerPolicy: "None",
	}
	next := 0
	for id, count := range cpus {
		zone := v1alpha1.Zone{ID: int32(id)}
		for range count {
			zone.Cores = append(zone.Cores, v1alpha1.Core{CPUs: fmt.Sprint(next), Socket: zone.ID})
			next++
		}
		facts.Spec.Zones = append(facts.Spec.Zones, zone)
	}
	return facts
}

// EvenDevices is one kind of device, of which each zone has the same number.
func EvenDevices(resource v1.ResourceName, zones, each int) []v1alpha1.DevicePool {
	pool := v1alpha1.DevicePool{Resource: resource}
	for id := range int32(zones) {
		pool.Groups = append(pool.Groups, v1alpha1.DeviceGroup{Zones: []int32{id}, Healthy: int32(each)})
	}
	return []v1alpha1.DevicePool{pool}
}

// Pin has facts show that a pod holds CPUs, such as "2-3".
func Pin(facts *v1alpha1.NodeFacts, pod *v1.Pod, cpus string) {
	facts.Spec.Pods = append(facts.Spec.Pods, v1alpha1.PodHolding{UID: pod.UID, CPUs: cpus})
}
