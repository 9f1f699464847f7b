package message

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	v1helper "k8s.io/kubernetes/pkg/apis/core/v1/helper"

	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/model/refusal"
)

// record is the largest amount seen, and where. Ties go to a node that has the resource at all, and then to the first
// name, which keeps the text stable.
type record struct {
	amount int64
	node   string
	has    bool
}

func (r *record) offer(amount int64, node string, has bool) {
	winsTie := has && !r.has || has == r.has && node < r.node
	if r.node == "" || amount > r.amount || amount == r.amount && winsTie {
		*r = record{amount, node, has}
	}
}

// want is one resource that the pod asks for, across the nodes that NodeResourcesFit refused.
type want struct {
	name   v1.ResourceName
	needed int64
	// reason is how that filter reports it. Going by its word leaves out what DRA backs or the profile ignores.
	reason            string
	shortOn           int
	mostFree, largest record
}

// roomSurvey gathers the amounts that NodeResourcesFit works out and then keeps to itself.
type roomSurvey struct {
	pod   *admission.Pod
	all   []fwk.NodeInfo
	wants []want
	// refused counts the nodes added, and evictable lists those that would do if they were emptier.
	refused   int
	evictable []fwk.NodeInfo
	// closest lacks the fewest resources. Among equals, it is one that would do if it were emptier.
	closestWouldDo bool
	closest        fwk.NodeInfo
	closestLacks   []string
	othersHaveRoom bool
}

func newRoomSurvey(pod *admission.Pod, all []fwk.NodeInfo) roomSurvey {
	s := roomSurvey{pod: pod, all: all}
	for _, name := range pod.Requests().Names() {
		w := want{name: name, needed: pod.Requests()[name], reason: "Insufficient " + string(name)}
		if name == v1.ResourcePods {
			w.reason = "Too many pods"
		}
		s.wants = append(s.wants, w)
	}
	return s
}

// promised tells that the node has all that the filter found lacking, which it does only beside the node's nominees.
func (s *roomSurvey) promised(node fwk.NodeInfo, status *fwk.Status) bool {
	enough := 0
	for _, w := range s.wants {
		if slices.Contains(status.Reasons(), w.reason) && free(node, w.name) >= w.needed {
			enough++
		}
	}
	return enough > 0 && enough == len(status.Reasons())
}

func (s *roomSurvey) add(node fwk.NodeInfo, status *fwk.Status) {
	name, lacks := node.Node().Name, status.Reasons()
	s.refused++
	for i := range s.wants {
		if w := &s.wants[i]; slices.Contains(lacks, w.reason) {
			w.shortOn++
			allocatable := amount(node.GetAllocatable(), w.name)
			w.mostFree.offer(free(node, w.name), name, allocatable > 0)
			w.largest.offer(allocatable, name, allocatable > 0)
		}
	}
	wouldDo := status.Code() == fwk.Unschedulable
	if wouldDo {
		s.evictable = append(s.evictable, node)
	}
	if s.closest == nil || len(lacks) < len(s.closestLacks) || len(lacks) == len(s.closestLacks) &&
		(wouldDo && !s.closestWouldDo || wouldDo == s.closestWouldDo && name < s.closest.Node().Name) {
		s.closest, s.closestLacks, s.closestWouldDo = node, lacks, wouldDo
	}
}

func (s *roomSurvey) sentences() Sentences {
	if s.refused == 0 {
		return nil
	}
	var never Sentences
	var short []string
	for _, w := range s.wants {
		switch {
		case w.shortOn < s.refused:
		case w.largest.amount < w.needed && !s.othersHaveRoom:
			never = append(never, s.neverFits(w))
		default:
			short = append(short, fmt.Sprintf("%s (the most free is %s, on %s)",
				refusal.Need(w.name, w.needed), refusal.Amount(w.name, w.mostFree.amount), w.mostFree.node))
		}
	}
	finding := "needs " + list(short)
	if len(short) == 0 {
		if len(never) > 0 {
			return never
		}
		finding = s.neverAllAtOnce()
	}
	if s.othersHaveRoom {
		finding = "On the other nodes, the pod " + finding
	}
	remedy := FreeOrAddNode
	if len(s.evictable) == 0 {
		remedy = AddLargerNode
	}
	sentences := append(never, advise(finding, remedy))
	if terminating := s.heldByTerminating(); terminating != "" {
		sentences = append(sentences, terminating)
	}
	return sentences
}

// neverAllAtOnce is for when each resource is free somewhere, but on no node all of them.
func (s *roomSurvey) neverAllAtOnce() string {
	var needs, has []string
	for _, w := range s.wants {
		if w.shortOn > 0 {
			needs = append(needs, refusal.Need(w.name, w.needed))
		}
		if slices.Contains(s.closestLacks, w.reason) {
			has = append(has, refusal.Need(w.name, free(s.closest, w.name)))
		}
	}
	finding := fmt.Sprintf("needs %s on one node; the closest, %s, has only %s free", list(needs), s.closest.Node().Name, list(has))
	if len(s.evictable) == 0 && !s.othersHaveRoom {
		finding += ", and no node that it may use could ever fit it"
	}
	return finding
}

func (s *roomSurvey) neverFits(w want) string {
	need := "needs " + refusal.Need(w.name, w.needed)
	if w.largest.amount == 0 && !slices.ContainsFunc(s.all, func(node fwk.NodeInfo) bool { return lists(node, w.name) }) {
		finding, remedy := need+", but no node lists that resource", CorrectName
		if v1helper.IsHugePageResourceName(w.name) {
			remedy = SetPagesAside
		}
		if nearest := nearestListed(w.name, s.all); nearest != "" {
			finding += "; the nearest name that one does is " + string(nearest)
		}
		return advise(finding, remedy)
	}
	largest := fmt.Sprintf("the largest has %s allocatable, and the most free is %s, on %s",
		refusal.Amount(w.name, w.largest.amount), refusal.Amount(w.name, w.mostFree.amount), w.mostFree.node)
	largeEnough := func(node fwk.NodeInfo) bool { return amount(node.GetAllocatable(), w.name) >= w.needed }
	if s.refused < len(s.all) && slices.ContainsFunc(s.all, largeEnough) {
		return advise(need+", which none of the nodes that it may use could ever fit: "+largest,
			OpenLargerNode)
	}
	return advise(need+", which no node could ever fit: "+largest, AddLargerNode)
}

func lists(node fwk.NodeInfo, name v1.ResourceName) bool {
	_, listed := node.Node().Status.Allocatable[name]
	return listed
}

func amount(resources fwk.Resource, name v1.ResourceName) int64 {
	switch name {
	case v1.ResourceCPU:
		return resources.GetMilliCPU()
	case v1.ResourceMemory:
		return resources.GetMemory()
	case v1.ResourceEphemeralStorage:
		return resources.GetEphemeralStorage()
	case v1.ResourcePods:
		return int64(resources.GetAllowedPodNumber())
	}
	return resources.GetScalarResources()[name]
}

// Requested is what the pods in a scheduler's view of a node take of one resource.
func Requested(node fwk.NodeInfo, name v1.ResourceName) int64 {
	if name == v1.ResourcePods {
		return int64(len(node.GetPods()))
	}
	return amount(node.GetRequested(), name)
}

func free(node fwk.NodeInfo, name v1.ResourceName) int64 {
	return max(0, amount(node.GetAllocatable(), name)-Requested(node, name))
}
