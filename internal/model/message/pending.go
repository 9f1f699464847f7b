// Package message turns the refusals of many nodes into a few sentences that a person can act on.
//
// The text depends on nothing but the state of the cluster, so it does not change while that stays
// the same, and it names no pod of another namespace.
package message

import (
	"cmp"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	fwk "k8s.io/kube-scheduler/framework"
	stock "k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/model/lessons"
	"headroom.internal/headroom/internal/model/refusal"
)

// advice is for a stock filter whose refusals have no amounts.
type advice struct {
	plugin string
	help   Help
}

// Both lists start with the filter that refused the nodes that came closest.
var (
	afterFit = []advice{
		{stock.DynamicResources, CheckDeviceClaims},
		{stock.InterPodAffinity, LoosenPodAffinity},
		{stock.PodTopologySpread, LoosenSpread},
		{stock.VolumeZone, AddNodeInZone},
		{stock.VolumeBinding, CheckVolumeClaims},
		{stock.NodeVolumeLimits, DetachVolumes},
		{stock.VolumeRestrictions, StopVolumeUser},
		{stock.NodeDeclaredFeatures, UpgradeNode},
	}
	beforeFit = []advice{
		{stock.TaintToleration, TolerateTaints},
		{stock.NodeUnschedulable, Uncordon},
		{stock.NodeAffinity, LoosenSelector},
	}
)

// located is a finding with the node that it is about.
type located[T refusal.Refusal | lessons.Hold] struct {
	node    string
	finding T
	// all has every refusal of that node, if there are several.
	all []refusal.Refusal
}

// survey sorts the nodes by what refused the pod.
type survey struct {
	pod      *admission.Pod
	refusals map[refusal.Cause]located[refusal.Refusal]
	holds    map[string]located[lessons.Hold]
	room     roomSurvey
	// stockPlugins are the other filters that refused a node.
	stockPlugins map[string]bool
	lost         []fwk.NodeInfo
	// closed are the nodes that a cordon or a taint refused, before the pod's affinity was looked at.
	closed []closedNode
}

type closedNode struct {
	node   *v1.Node
	plugin string
}

// Pending explains why no node took a pod, given every node's filter status. The most useful sentence is first.
func Pending(pod *admission.Pod, nodes []fwk.NodeInfo, statusOf func(node string) *fwk.Status) Sentences {
	s := survey{
		pod:          pod,
		refusals:     map[refusal.Cause]located[refusal.Refusal]{},
		holds:        map[string]located[lessons.Hold]{},
		room:         newRoomSurvey(pod, nodes),
		stockPlugins: map[string]bool{},
	}
	for _, node := range nodes {
		s.add(node, statusOf(node.Node().Name))
	}
	if tiedBySpec(pod.Object()) {
		return s.sentences().ForTiedPod()
	}
	return s.sentences()
}

func (s *survey) add(node fwk.NodeInfo, status *fwk.Status) {
	if status.IsSuccess() {
		return
	}
	name := node.Node().Name
	switch plugin := status.Plugin(); plugin {
	case stock.NodeResourcesFit:
		if s.room.promised(node, status) {
			s.addRefusal(name, refusal.Refusal{Cause: refusal.Promised, Found: "a pod of the same or a higher priority"})
		} else {
			s.room.add(node, status)
		}
	case stock.NodePorts:
		if r, ok := admission.PortConflict(s.pod, node.GetUsedPorts()); ok {
			s.addRefusal(name, r)
		}
	case stock.NodeUnschedulable, stock.TaintToleration:
		s.closed = append(s.closed, closedNode{node.Node(), plugin})
		if admission.Lost(node.Node()) {
			s.lost = append(s.lost, node)
		}
	case "", stock.NodeName, stock.NodeAffinity:
		s.stockPlugins[plugin] = true
	default:
		s.room.othersHaveRoom = true
		if r, ok := RefusalIn(status); ok {
			s.addRefusal(name, r, refusalsIn(status)...)
		} else if hold, ok := holdIn(status); ok {
			if known, ok := s.holds[hold.Reason]; !ok || name < known.node {
				s.holds[hold.Reason] = located[lessons.Hold]{node: name, finding: hold}
			}
		} else {
			s.stockPlugins[plugin] = true
		}
	}
}

// addRefusal keeps, for each cause, the node that comes closest. Any node that evictions could open comes closer than one that they could not.
func (s *survey) addRefusal(node string, r refusal.Refusal, all ...refusal.Refusal) {
	known, ok := s.refusals[r.Cause]
	if ok && r.Evictable != known.finding.Evictable {
		if r.Evictable {
			s.refusals[r.Cause] = located[refusal.Refusal]{node, r, all}
		}
		return
	}
	if !ok || cmp.Or(
		cmp.Compare(r.Resource, known.finding.Resource),
		cmp.Compare(r.Needed-r.Free, known.finding.Needed-known.finding.Free),
		cmp.Compare(node, known.node)) < 0 {
		s.refusals[r.Cause] = located[refusal.Refusal]{node, r, all}
	}
}

func (s *survey) sentences() Sentences {
	var sentences Sentences
	for _, cause := range slices.Sorted(maps.Keys(s.refusals)) {
		closest := s.refusals[cause]
		sentences = append(sentences, Refusal(closest.finding, closest.node, closest.all...))
	}
	for _, reason := range slices.Sorted(maps.Keys(s.holds)) {
		sentences = append(sentences, Hold(s.holds[reason].finding, s.holds[reason].node))
	}
	sentences = append(sentences, s.room.sentences()...)
	if lost := onLostNodes(s.pod, s.lost); lost != "" {
		sentences = append(sentences, lost)
	}
	candidates := afterFit
	if len(sentences) == 0 {
		candidates = slices.Concat(afterFit, beforeFit)
		s.addClosed()
	}
	if i := slices.IndexFunc(candidates, func(a advice) bool { return s.stockPlugins[a.plugin] }); i >= 0 {
		sentences = append(sentences, candidates[i].help.sentence())
	}
	return sentences
}

// addClosed blames a cordon or a taint only where the pod selects the node, since lifting it would not help elsewhere.
func (s *survey) addClosed() {
	affinity := nodeaffinity.GetRequiredNodeAffinity(s.pod.Object())
	for _, closed := range s.closed {
		if selected, _ := affinity.Match(closed.node); selected {
			s.stockPlugins[closed.plugin] = true
		} else {
			s.stockPlugins[stock.NodeAffinity] = true
		}
	}
}

// mostShortages keeps the remedy within an Event.
const mostShortages = 3
