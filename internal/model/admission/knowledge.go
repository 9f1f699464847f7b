package admission

import (
	"fmt"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"headroom.internal/headroom/internal/model/nrt"
	"headroom.internal/headroom/internal/model/numa"
	"headroom.internal/headroom/internal/model/resources"
	"headroom.internal/headroom/pkg/apis/nodefacts/v1alpha1"
)

// Knowledge is what has been published about a node beyond its Node object. Facts win over Topology.
type Knowledge struct {
	Facts    *Facts
	Topology *nrt.Report
}

// Facts is a node's NodeFacts in compact form. It is immutable.
type Facts struct {
	zones             *numa.Node
	staticPods        []StaticPod
	unsafeSysctls     []string
	hostPages         []hostPages
	lacksAppArmor     bool
	podLevelResources bool
}

// StaticPod is a pod that a kubelet runs from a file.
type StaticPod struct {
	UID             types.UID
	Namespace, Name string
	Requests        resources.Amounts
	HostPorts       []v1alpha1.HostPort
}

// NewFacts compiles what an agent published, and fails if that contradicts itself.
func NewFacts(spec *v1alpha1.NodeFactsSpec) (*Facts, error) {
	zones, err := numa.FromFacts(spec)
	if err != nil {
		return nil, err
	}
	facts := &Facts{
		zones:             zones,
		hostPages:         hostPagesOf(spec),
		unsafeSysctls:     spec.Kubelet.AllowedUnsafeSysctls,
		lacksAppArmor:     spec.AppArmor != nil && !*spec.AppArmor,
		podLevelResources: spec.Kubelet.PodLevelResources,
	}
	for _, pod := range spec.StaticPods {
		requests := resources.FromList(pod.Requests)
		requests[v1.ResourcePods] = 1
		for name, amount := range requests {
			if amount < 0 {
				return nil, fmt.Errorf("static pod %q requests a negative amount of %q", pod.Name, name)
			}
		}
		facts.staticPods = append(facts.staticPods, StaticPod{pod.UID, pod.Namespace, pod.Name, requests, pod.HostPorts})
	}
	return facts, nil
}

// KnowledgeAfter is what would be known once the node had admitted a pod and reported it. Where that cannot be told it
// is what is known now, by which the pod is in flight.
func (n *Node) KnowledgeAfter(pod *v1.Pod) Knowledge {
	known := n.knowledge
	if known.Facts == nil {
		return known
	}
	if zones := known.Facts.zones.After(n.pods, pod); zones != nil {
		facts := *known.Facts
		facts.zones, known.Facts = zones, &facts
	}
	return known
}
