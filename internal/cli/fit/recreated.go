package fit

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"headroom.internal/headroom/internal/model/quota"
	"headroom.internal/headroom/internal/model/workload"
)

// outgrows tells whether a Pod, Job, ReplicaSet or ReplicationController now asks for other pods than it has.
// None of these replaces its pods, so "it fits" would be true of those and say nothing about the manifest.
func (p *plan) outgrows(pods []*v1.Pod) bool {
	switch {
	case p.Kind != workload.ReplicaSet && p.Kind != workload.Job || len(pods) == 0:
		return false
	case p.Kind == workload.ReplicaSet && int(p.Replicas) > len(pods):
		return false // The pods that it adds are of the new template, and come beside the others.
	case p.live != nil:
		return !equality.Semantic.DeepEqual(placing(&p.live.Template.Spec), placing(&p.Template.Spec))
	}
	wanted := placing(&quota.Rules{}.Pod(p.Template).Spec)
	return slices.ContainsFunc(pods, func(pod *v1.Pod) bool { return !meets(placing(&pod.Spec), wanted) })
}

// placing is the part of a spec that bears on where a pod fits and on what it costs.
func placing(spec *v1.PodSpec) v1.PodSpec {
	sizes := func(containers []v1.Container) (sized []v1.Container) {
		for _, c := range containers {
			sized = append(sized, v1.Container{Name: c.Name, Resources: c.Resources, Ports: c.Ports, RestartPolicy: c.RestartPolicy})
		}
		return sized
	}
	return v1.PodSpec{
		InitContainers: sizes(spec.InitContainers), Containers: sizes(spec.Containers), Resources: spec.Resources, ResourceClaims: spec.ResourceClaims,
		NodeName: spec.NodeName, NodeSelector: spec.NodeSelector, Affinity: spec.Affinity, TopologySpreadConstraints: spec.TopologySpreadConstraints,
		Volumes: spec.Volumes, SecurityContext: spec.SecurityContext, OS: spec.OS,
		PriorityClassName: spec.PriorityClassName, RuntimeClassName: spec.RuntimeClassName,
	}
}

// meets tells whether a live pod has all that is wanted. The API server and webhooks may have given it more.
func meets(live, wanted v1.PodSpec) bool {
	declared := func(live, wanted []v1.Container) []v1.Container {
		return slices.DeleteFunc(live, func(c v1.Container) bool {
			return !slices.ContainsFunc(wanted, func(w v1.Container) bool { return w.Name == c.Name })
		})
	}
	live.InitContainers, live.Containers = declared(live.InitContainers, wanted.InitContainers), declared(live.Containers, wanted.Containers)
	return equality.Semantic.DeepDerivative(wanted, live)
}

// asDeleted returns copies that a forecast takes to be gone by the time that it starts.
func asDeleted(pods []*v1.Pod) (deleted []*v1.Pod) {
	for _, pod := range pods {
		going := *pod
		going.DeletionTimestamp = &pod.CreationTimestamp
		deleted = append(deleted, &going)
	}
	return deleted
}
