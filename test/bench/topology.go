package main

import (
	"fmt"

	topologyv1alpha2 "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	"github.com/k8stopologyawareschedwg/podfingerprint"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.internal/headroom/internal/model/numa"
)

// topology is what an exporter would publish of the machine.
func (m *machine) topology() (*topologyv1alpha2.NodeResourceTopology, error) {
	node, err := numa.FromFacts(&m.facts.Spec)
	if err != nil {
		return nil, err
	}
	fingerprint := podfingerprint.NewFingerprint(len(m.pods))
	for _, pod := range m.pods {
		if err := fingerprint.Add(pod.Namespace, pod.Name); err != nil {
			return nil, err
		}
	}
	report := &topologyv1alpha2.NodeResourceTopology{ObjectMeta: metav1.ObjectMeta{Name: m.name}, Attributes: topologyv1alpha2.AttributeList{
		{Name: "topologyManagerPolicy", Value: m.facts.Spec.Kubelet.TopologyManagerPolicy},
		{Name: "topologyManagerScope", Value: m.facts.Spec.Kubelet.TopologyManagerScope},
		{Name: podfingerprint.Attribute, Value: fingerprint.Sign()},
	}}
	for _, usage := range node.With(m.pods).Zones() {
		zone := topologyv1alpha2.Zone{Name: fmt.Sprint("node-", usage.ID), Type: "Node"}
		for _, r := range usage.Resources {
			quantity := func(amount int64) resource.Quantity {
				if r.Name == v1.ResourceCPU {
					return *resource.NewMilliQuantity(amount, resource.DecimalSI)
				}
				return *resource.NewQuantity(amount, resource.DecimalSI)
			}
			zone.Resources = append(zone.Resources, topologyv1alpha2.ResourceInfo{
				Name: string(r.Name), Capacity: quantity(r.Allocatable), Allocatable: quantity(r.Allocatable), Available: quantity(r.Free),
			})
		}
		report.Zones = append(report.Zones, zone)
	}
	return report, nil
}
