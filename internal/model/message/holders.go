package message

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	fwk "k8s.io/kube-scheduler/framework"

	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/model/resources"
)

// mostNamed keeps a list of pods short.
const mostNamed = 3

// heldByTerminating finds a node on which the pod would fit once the pods that are being deleted have gone.
func (s *roomSurvey) heldByTerminating() string {
	var where string
	var holders []*v1.Pod
	for _, node := range s.evictable {
		if where != "" && node.Node().Name > where {
			continue
		}
		var leaving []*v1.Pod
		for _, info := range node.GetPods() {
			if pod := info.GetPod(); pod.DeletionTimestamp != nil {
				leaving = append(leaving, pod)
			}
		}
		if len(leaving) > 0 && s.fitsWithout(node, leaving) {
			where, holders = node.Node().Name, leaving
		}
	}
	if where == "" {
		return ""
	}
	return fmt.Sprintf("The room on %s is held by pods still Terminating: %s. If they are stuck, kubectl headroom why says on what.",
		where, NamePods(holders, s.pod.Object().Namespace))
}

func (s *roomSurvey) fitsWithout(node fwk.NodeInfo, leaving []*v1.Pod) bool {
	freed := resources.Amounts{}
	for _, pod := range leaving {
		freed.Add(resources.Of(pod))
	}
	return !slices.ContainsFunc(s.wants, func(w want) bool {
		return w.shortOn > 0 && w.needed > amount(node.GetAllocatable(), w.name)-Requested(node, w.name)+freed[w.name]
	})
}

// onLostNodes speaks of the lost nodes that could have run the pod.
func onLostNodes(pod *admission.Pod, lost []fwk.NodeInfo) string {
	if len(lost) == 0 {
		return ""
	}
	affinity := nodeaffinity.GetRequiredNodeAffinity(pod.Object())
	var names []string
	var holders []*v1.Pod
	for _, node := range lost {
		if matches, _ := affinity.Match(node.Node()); !matches || !largeEnough(node, pod.Requests()) {
			continue
		}
		names = append(names, node.Node().Name)
		for _, info := range node.GetPods() {
			holders = append(holders, info.GetPod())
		}
	}
	if len(names) == 0 {
		return ""
	}
	text := "Node " + slices.Min(names) + " could run it, but is lost"
	if len(names) > 1 {
		text = fmt.Sprintf("%d nodes that could run it are lost, such as %s", len(names), slices.Min(names))
	}
	if len(holders) > 0 {
		text += "; the room there is held by " + NamePods(holders, pod.Object().Namespace)
	}
	return text + "."
}

func largeEnough(node fwk.NodeInfo, requests resources.Amounts) bool {
	for name, needed := range requests {
		if needed > amount(node.GetAllocatable(), name) {
			return false
		}
	}
	return true
}

// NamePods names a few pods of the reader's namespace, and only counts the rest.
func NamePods(pods []*v1.Pod, namespace string) string {
	var own []string
	for _, pod := range pods {
		if pod.Namespace == namespace {
			own = append(own, pod.Name)
		}
	}
	foreign := len(pods) - len(own)
	slices.Sort(own)
	if len(own) > mostNamed {
		own = append(own[:mostNamed], fmt.Sprintf("%d more", len(own)-mostNamed))
	}
	switch {
	case foreign == 1:
		own = append(own, "1 pod of another namespace")
	case foreign > 1:
		own = append(own, fmt.Sprintf("%d pods of other namespaces", foreign))
	}
	return list(own)
}
