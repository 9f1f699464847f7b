package simulate

import (
	"context"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/volume"
	v1helper "k8s.io/kubernetes/pkg/apis/core/v1/helper"

	"headroom.internal/headroom/internal/model/refusal"
	"headroom.internal/headroom/internal/model/resources"
	"headroom.internal/headroom/internal/model/scaleup"
	"headroom.internal/headroom/internal/model/workload"
)

// tie is what keeps a pod to one node by that node's name, so that no node which is added could take it.
type tie struct {
	// node is nil for a pod that is not tied, or whose node the simulator lacks.
	node *node
	// claim is empty if the pod itself names the node.
	claim string
}

func (t tie) String() string {
	if t.claim != "" {
		return fmt.Sprintf("tied to %s by the volume of %s", t.node.Node().Name, t.claim)
	}
	return "tied to " + t.node.Node().Name
}

func (s *Simulator) tieOf(pod *v1.Pod) tie {
	if pod.Spec.NodeName != "" {
		return tie{node: s.byName[pod.Spec.NodeName]}
	}
	if a := pod.Spec.Affinity; a != nil && a.NodeAffinity != nil {
		if n := onlyNodeOf(a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution, s.nodeNamed); n != nil {
			return tie{node: n}
		}
	}
	if host, selects := pod.Spec.NodeSelector[v1.LabelHostname]; selects {
		return tie{node: s.nodeNamed(v1.LabelHostname, host)}
	}
	for _, bound := range s.confiningVolumes(pod) {
		if n := onlyNodeOf(bound.volume.Spec.NodeAffinity.Required, s.nodeNamedByDriver); n != nil {
			return tie{n, bound.claim}
		}
	}
	return tie{}
}

// onlyNodeOf returns the node that every term of a selector names, or nil.
func onlyNodeOf(selector *v1.NodeSelector, nodeNamed func(key, value string) *node) (only *node) {
	if selector == nil {
		return nil
	}
	for _, term := range selector.NodeSelectorTerms {
		var named *node
		for _, r := range slices.Concat(term.MatchFields, term.MatchExpressions) {
			if named == nil && r.Operator == v1.NodeSelectorOpIn && len(r.Values) == 1 {
				named = nodeNamed(r.Key, r.Values[0])
			}
		}
		if named == nil || only != nil && named != only {
			return nil
		}
		only = named
	}
	return only
}

// nodeNamed returns the node that a field or label stands for, or nil.
func (s *Simulator) nodeNamed(key, value string) *node {
	switch key {
	case metav1.ObjectNameField:
		return s.byName[value]
	case v1.LabelHostname:
		if i := slices.IndexFunc(s.nodes, func(n *node) bool { return n.Node().Labels[key] == value }); i >= 0 {
			return s.nodes[i]
		}
	}
	return nil
}

// nodeNamedByDriver also knows the label that a driver of local storage gives each node, whose value is the node's name.
func (s *Simulator) nodeNamedByDriver(key, value string) *node {
	if n := s.byName[value]; n != nil && n.Node().Labels[key] == value {
		return n
	}
	return s.nodeNamed(key, value)
}

// boundVolume is a volume with the name of its claim.
type boundVolume struct {
	claim  string
	volume *v1.PersistentVolume
}

// confiningVolumes are those of a pod that are known, bound, and within reach of only some nodes.
// A claim that is being deleted goes with the old pod, so it confines no new one.
func (s *Simulator) confiningVolumes(pod *v1.Pod) (confining []boundVolume) {
	core := s.informers.Core().V1()
	for _, source := range pod.Spec.Volumes {
		if source.PersistentVolumeClaim == nil {
			continue
		}
		claim, err := core.PersistentVolumeClaims().Lister().PersistentVolumeClaims(pod.Namespace).Get(source.PersistentVolumeClaim.ClaimName)
		if err != nil || claim.DeletionTimestamp != nil {
			continue
		}
		if bound, err := core.PersistentVolumes().Lister().Get(claim.Spec.VolumeName); err == nil && bound.Spec.NodeAffinity != nil {
			confining = append(confining, boundVolume{claim.Name, bound})
		}
	}
	return confining
}

// keepToVolumes stands in for the filters of volumes, where only some volumes have been read.
func (c *cycle) keepToVolumes() {
	for _, bound := range c.confiningVolumes(c.pod.Object()) {
		c.candidates = slices.DeleteFunc(slices.Clone(c.candidates), func(n *node) bool {
			return volume.CheckNodeAffinity(bound.volume, n.Node().Labels) != nil
		})
	}
}

// MayLeave tells whether a node may be gone before a workload misses its pod there. A drain counts only for a
// DaemonSet, which wants no pod for a node that has gone. Any other workload would stay tied to that node.
func MayLeave(node *v1.Node, kind workload.Kind) bool {
	return node.DeletionTimestamp != nil || kind == workload.DaemonSet && scaleup.Leaving(node)
}

// neverRuns says why a node would reject a pod whatever left it. It is empty if that is not proven, as for a node that
// does not report, or a lack of devices that may yet come back. It tells the node's size, and nothing of its use.
func (s *Simulator) neverRuns(ctx context.Context, pod *v1.Pod, n *node) string {
	object := n.Node()
	if slices.ContainsFunc(object.Status.Conditions, func(c v1.NodeCondition) bool { return c.Type == v1.NodeReady && c.Status != v1.ConditionTrue }) {
		return ""
	}
	mayGrow := func(name v1.ResourceName) bool {
		allocatable, _ := n.kubelet().Allocatable(name)
		return v1helper.IsExtendedResourceName(name) && (allocatable == 0 || allocatable < resources.Value(name, object.Status.Capacity[name]))
	}
	for _, r := range s.kubeletSays(ctx, pod, n) {
		if r.Evictable || r.Requested {
			continue
		}
		need := refusal.Need(r.Resource, r.Needed)
		switch r.Cause {
		case refusal.Shortage:
			if allocatable, _ := n.kubelet().Allocatable(r.Resource); r.Needed > allocatable && !mayGrow(r.Resource) {
				return fmt.Sprintf("it needs %s, and the node has %s for all its pods", need, refusal.Amount(r.Resource, allocatable))
			}
		case refusal.ZoneShortage, refusal.ZoneMismatch, refusal.ZoneTied, refusal.MemoryGroup, refusal.PinnedMemory, refusal.ExclusiveCPUs, refusal.WholeCores:
			switch {
			case slices.ContainsFunc(resources.Of(pod).Names(), mayGrow):
			case r.LargestZone > 0:
				return fmt.Sprintf("it needs %s in one NUMA zone, and the largest has %s", need, refusal.Amount(r.Resource, r.LargestZone))
			default:
				return "the node's NUMA zones could not give it all that it asks for even if they were empty"
			}
		case refusal.ZoneSpan, refusal.FractionalMemory, refusal.PageSize, refusal.PartialCore, refusal.SharedPool,
			refusal.Sysctl, refusal.OperatingSystem, refusal.SupplementalGroups, refusal.AppArmor, refusal.PodLevelResources:
			return r.Detail(object.Name)
		}
	}
	return ""
}
