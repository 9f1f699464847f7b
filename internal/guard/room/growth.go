package room

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/klog/v2"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	schedutil "k8s.io/kubernetes/pkg/scheduler/util"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/model/numa"
	"headroom.internal/headroom/internal/model/workload"
)

// Grows tells whether a new pod may not fit where an old one did. Old has a pod of each size that is to be replaced.
func Grows(before, after *v1.PodTemplateSpec, next *v1.Pod, old []*v1.Pod) bool {
	if !equality.Semantic.DeepEqual(conditions(before), conditions(after)) {
		return true
	}
	asks := admission.NewPod(next)
	return slices.ContainsFunc(old, func(pod *v1.Pod) bool {
		had := admission.NewPod(pod).Requests()
		for name, amount := range asks.Requests() {
			if amount > had[name] {
				return true
			}
		}
		// Less can be harder to align: 2 CPUs must share a zone where 2500m need not, and 3 may be half a core.
		return asks.Aligned() && numa.NewPod(next).Shape() != numa.NewPod(pod).Shape()
	})
}

// Displaces tells whether the node of any old pod would not take a new one back, however much room it has.
func (r *Forecaster) Displaces(next *v1.Pod, old []*v1.Pod) bool {
	isOpen := openTo(next)
	return slices.ContainsFunc(old, func(pod *v1.Pod) bool {
		node := r.State.Node(pod.Spec.NodeName)
		return node != nil && !isOpen(node)
	})
}

// openTo tests whether a node's labels, taints and cordon let a pod start there.
func openTo(pod *v1.Pod) func(*v1.Node) bool {
	suits := workload.NodesFor(&pod.Spec)
	cordon := &v1.Taint{Key: v1.TaintNodeUnschedulable, Effect: v1.TaintEffectNoSchedule}
	ignoresCordon := corev1helpers.TolerationsTolerateTaint(klog.Logger{}, pod.Spec.Tolerations, cordon, true)
	return func(node *v1.Node) bool {
		starts, _ := suits(node)
		return node.Name == pod.Spec.NodeName || starts && (ignoresCordon || !node.Spec.Unschedulable)
	}
}

// conditions is what a template asks of a node, apart from room.
func conditions(template *v1.PodTemplateSpec) *v1.PodTemplateSpec {
	spec, asked := &template.Spec, &v1.PodTemplateSpec{}
	asked.Annotations = map[string]string{names.PolicyAnnotation: template.Annotations[names.PolicyAnnotation]}
	asked.Spec = v1.PodSpec{
		NodeName: spec.NodeName, NodeSelector: spec.NodeSelector, Affinity: spec.Affinity, Tolerations: spec.Tolerations,
		TopologySpreadConstraints: spec.TopologySpreadConstraints, SecurityContext: spec.SecurityContext, OS: spec.OS,
		HostNetwork: spec.HostNetwork, HostUsers: spec.HostUsers, RuntimeClassName: spec.RuntimeClassName,
		Containers: []v1.Container{{Ports: schedutil.GetHostPorts(&v1.Pod{Spec: *spec})}},
	}
	for container := range podutil.ContainerIter(spec, podutil.InitContainers|podutil.Containers) {
		if security := container.SecurityContext; security != nil && security.AppArmorProfile != nil {
			asked.Spec.Containers = append(asked.Spec.Containers, v1.Container{SecurityContext: &v1.SecurityContext{AppArmorProfile: security.AppArmorProfile}})
		}
	}
	return asked
}
