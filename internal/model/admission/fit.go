package admission

import (
	"cmp"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	fwk "k8s.io/kube-scheduler/framework"
	v1helper "k8s.io/kubernetes/pkg/apis/core/v1/helper"
	kubelettypes "k8s.io/kubernetes/pkg/kubelet/types"
	schedutil "k8s.io/kubernetes/pkg/scheduler/util"

	"headroom.internal/headroom/internal/model/refusal"
)

// reportedFirst is the order in which the kubelet looks at resources; the rest follow.
var reportedFirst = []v1.ResourceName{v1.ResourcePods, v1.ResourceCPU, v1.ResourceMemory, v1.ResourceEphemeralStorage}

// Fit returns every resource that is short, then a host port that is taken.
func (n *Node) Fit(p *Pod, policy Policy) []refusal.Refusal {
	port, portTaken := n.takenPort(p)
	requested := n.Requested()
	evicts := p.critical && !portTaken
	if evicts {
		requested = n.requestedBy(func(other *v1.Pod) bool {
			return Critical(other) && corev1helpers.PodPriority(other) >= corev1helpers.PodPriority(p.object)
		})
	}
	var refusals []refusal.Refusal
	for name, needed := range p.requests {
		allocatable, listed := n.Allocatable(name)
		free := allocatable - requested[name]
		if needed == 0 || needed <= free || !listed && v1helper.IsExtendedResourceName(name) || n.leftToUpstream(policy, name) {
			continue
		}
		r := n.shortage(name, needed, max(0, free))
		if evicts {
			r.Reason = refusal.ReasonUnexpected
		}
		refusals = append(refusals, r)
	}
	slices.SortFunc(refusals, func(a, b refusal.Refusal) int {
		return cmp.Or(cmp.Compare(rank(a.Resource), rank(b.Resource)), cmp.Compare(a.Resource, b.Resource))
	})
	if portTaken {
		refusals = append(refusals, port)
	}
	return refusals
}

func rank(name v1.ResourceName) int {
	if i := slices.Index(reportedFirst, name); i >= 0 {
		return i
	}
	return len(reportedFirst)
}

func (n *Node) shortage(name v1.ResourceName, needed, free int64) refusal.Refusal {
	allocatable, _ := n.Allocatable(name)
	r := refusal.Refusal{Cause: refusal.Shortage, Reason: "OutOf" + string(name), Source: refusal.API,
		Resource: name, Needed: needed, Free: free,
		Evictable: needed <= allocatable-n.requestedBy(kubelettypes.IsMirrorPod)[name]}
	var hidden int64
	for _, pod := range n.hidden {
		hidden += pod.Requests[name]
	}
	if hidden > 0 {
		r.Source, r.Found = refusal.Facts, "static pods that the API does not show hold "+refusal.Amount(name, hidden)
	}
	return r
}

// Unlisted returns the extended resources that the kubelet would drop from the pod's request,
// because the node does not list them. The pod then runs without them.
func (n *Node) Unlisted(p *Pod, policy Policy) []v1.ResourceName {
	return slices.DeleteFunc(p.requests.Names(), func(name v1.ResourceName) bool {
		_, listed := n.Allocatable(name)
		return listed || p.requests[name] == 0 || !v1helper.IsExtendedResourceName(name) || n.leftToUpstream(policy, name)
	})
}

func (n *Node) leftToUpstream(policy Policy, name v1.ResourceName) bool {
	if !schedutil.IsDRAExtendedResourceName(name) {
		return false
	}
	if policy.Ignored != nil && policy.Ignored(name) {
		return true
	}
	allocatable, _ := n.Allocatable(name)
	return allocatable == 0 && policy.BackedByDRA != nil && policy.BackedByDRA(name)
}

func (n *Node) takenPort(p *Pod) (refusal.Refusal, bool) {
	if len(p.ports) == 0 {
		return refusal.Refusal{}, false
	}
	taken := fwk.HostPortInfo{}
	for _, pod := range n.hidden {
		for _, port := range pod.HostPorts {
			taken.Add(port.IP, string(port.Protocol), port.Port)
		}
	}
	if r, conflict := PortConflict(p, taken); conflict {
		r.Source, r.Evictable = refusal.Facts, false
		return r, true
	}
	for _, pod := range n.pods {
		for _, port := range schedutil.GetHostPorts(pod) {
			taken.Add(port.HostIP, string(port.Protocol), port.HostPort)
		}
	}
	return PortConflict(p, taken)
}

// PortConflict refuses the first of a pod's host ports that is among those taken.
func PortConflict(p *Pod, taken fwk.HostPortInfo) (refusal.Refusal, bool) {
	for _, port := range p.ports {
		if taken.CheckConflict(port.HostIP, string(port.Protocol), port.HostPort) {
			return refusal.Refusal{Cause: refusal.HostPort, Reason: "NodePorts", Source: refusal.API, Evictable: true,
				Subject: fmt.Sprintf("%d/%s", port.HostPort, cmp.Or(port.Protocol, v1.ProtocolTCP))}, true
		}
	}
	return refusal.Refusal{}, false
}

// deadDevice finds a limit of zero on a device plugin's resource that has no healthy device. Both fit checks
// skip such a limit, but the device manager does not. Only a plugin leaves a capacity with nothing allocatable.
func (n *Node) deadDevice(p *Pod, policy Policy) (refusal.Refusal, bool) {
	for _, name := range p.zeroDevices {
		capacity := n.object.Status.Capacity[name]
		if allocatable, listed := n.Allocatable(name); listed && allocatable == 0 && !capacity.IsZero() &&
			n.knowledge.Facts == nil && !n.leftToUpstream(policy, name) {
			return refusal.Refusal{Cause: refusal.NoHealthyDevice, Reason: refusal.ReasonUnexpected, Source: refusal.API, Resource: name}, true
		}
	}
	return refusal.Refusal{}, false
}
