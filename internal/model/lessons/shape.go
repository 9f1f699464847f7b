package lessons

import (
	"encoding/json"
	"hash/maphash"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/model/refusal"
)

// aspect is the part of a pod that a kubelet's reason can be about.
type aspect uint8

const (
	amounts aspect = iota
	ports
	whole
	aspects
)

func aspectOf(reason string) aspect {
	switch reason {
	case refusal.ReasonTopologyAffinity, refusal.ReasonSMTAlignment, refusal.ReasonEmptySharedPool, refusal.ReasonUnexpected:
		return amounts
	case "NodePorts":
		return ports
	}
	return whole
}

// Shape is equal, within one process, for pods that ask the same of a kubelet.
func Shape(pod *v1.Pod) uint64 { return shapeOf(pod, whole).hash() }

// shape is what admission reads of a pod. It has no names, images, environment or volumes,
// so the replicas of a workload share it, and so do its next version's unless they ask for something else.
// A pinned pod keeps its shape when the guard hands it over.
type shape struct {
	Spec     v1.PodSpec
	Ports    []v1.ContainerPort
	OSLabel  string
	AppArmor []string
	// ShunsMemoryPressure is all that a kubelet reads from tolerations of NoSchedule taints.
	ShunsMemoryPressure bool
	Runtime             admission.RuntimeNeeds
}

var shapeSeed = maphash.MakeSeed()

// Outline is the part of a pod's spec that admission reads, which holds nothing secret.
func Outline(pod *v1.Pod) v1.PodSpec { return shapeOf(pod, whole).Spec }

func (s shape) hash() uint64 {
	encoded, _ := json.Marshal(s) // API types always encode.
	return maphash.Bytes(shapeSeed, encoded)
}

func shapeOf(pod *v1.Pod, a aspect) shape {
	var s shape
	if a != amounts {
		s.Ports = hostPortsOf(pod)
	}
	if a != ports {
		s.Spec.Resources, s.Spec.Overhead = pod.Spec.Resources, pod.Spec.Overhead
		s.Spec.InitContainers = outline(pod.Spec.InitContainers, a)
		s.Spec.Containers = outline(pod.Spec.Containers, a)
	}
	if spec := &pod.Spec; a == whole {
		s.Spec.OS, s.OSLabel, s.Spec.Priority = spec.OS, pod.Labels[v1.LabelOSStable], spec.Priority
		s.Spec.HostNetwork, s.Spec.HostIPC, s.Spec.HostUsers = spec.HostNetwork, spec.HostIPC, spec.HostUsers
		s.Spec.NodeSelector, s.Spec.Affinity = spec.NodeSelector, labelAffinity(spec.Affinity)
		s.Spec.Tolerations = slices.DeleteFunc(slices.Clone(spec.Tolerations), func(t v1.Toleration) bool {
			return t.Effect != "" && t.Effect != v1.TaintEffectNoExecute
		})
		s.ShunsMemoryPressure, s.Runtime = admission.ShunsMemoryPressure(pod), admission.RuntimeNeedsOf(pod)
		if security := spec.SecurityContext; security != nil {
			s.Spec.SecurityContext = &v1.PodSecurityContext{Sysctls: security.Sysctls,
				AppArmorProfile: security.AppArmorProfile, SupplementalGroupsPolicy: security.SupplementalGroupsPolicy}
		}
		for key, value := range pod.Annotations {
			if strings.HasPrefix(key, v1.DeprecatedAppArmorBetaContainerAnnotationKeyPrefix) {
				s.AppArmor = append(s.AppArmor, value)
			}
		}
		slices.Sort(s.AppArmor)
	}
	return s
}

// labelAffinity is what a required node affinity asks of a node's labels. What it asks of the name is left out,
// since a lesson is about one node anyway.
func labelAffinity(affinity *v1.Affinity) *v1.Affinity {
	required := admission.RequiredNodes(affinity)
	if required == nil {
		return nil
	}
	var terms []v1.NodeSelectorTerm
	for _, term := range required.NodeSelectorTerms {
		if len(term.MatchExpressions) > 0 {
			terms = append(terms, v1.NodeSelectorTerm{MatchExpressions: term.MatchExpressions})
		}
	}
	if terms == nil {
		return nil
	}
	return &v1.Affinity{NodeAffinity: &v1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &v1.NodeSelector{NodeSelectorTerms: terms}}}
}

func outline(containers []v1.Container, a aspect) []v1.Container {
	outlines := make([]v1.Container, len(containers))
	for i, c := range containers {
		outlines[i] = v1.Container{Resources: c.Resources, RestartPolicy: c.RestartPolicy}
		if a == whole && c.SecurityContext != nil {
			outlines[i].SecurityContext = &v1.SecurityContext{AppArmorProfile: c.SecurityContext.AppArmorProfile}
		}
	}
	return outlines
}
