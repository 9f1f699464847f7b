package workload

import (
	v1 "k8s.io/api/core/v1"
	schedulinghelpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
	daemonutil "k8s.io/kubernetes/pkg/controller/daemon/util"
)

// NodeTest tells whether a node's name, labels and taints let a new pod start on it, and let one that is there stay.
type NodeTest func(*v1.Node) (starts, stays bool)

// NodesFor is the test for pods of one spec.
func NodesFor(spec *v1.PodSpec) NodeTest {
	affinity := nodeaffinity.NewRequiredNodeAffinity(spec.NodeSelector, spec.Affinity)
	return func(node *v1.Node) (starts, stays bool) {
		if matches, _ := affinity.Match(node); !matches || spec.NodeName != "" && spec.NodeName != node.Name {
			return false, false
		}
		tolerates := func(effect v1.TaintEffect) bool {
			_, repelled := schedulinghelpers.FindMatchingUntoleratedTaint(klog.Logger{}, node.Spec.Taints, spec.Tolerations,
				func(t *v1.Taint) bool { return t.Effect == effect }, true)
			return !repelled
		}
		stays = tolerates(v1.TaintEffectNoExecute)
		return stays && tolerates(v1.TaintEffectNoSchedule), stays
	}
}

// DaemonNodes is a DaemonSet controller's NodeShouldRunDaemonPod, which would parse the affinity anew for each node.
func (w *Workload) DaemonNodes() NodeTest {
	spec := w.Template.Spec.DeepCopy()
	daemonutil.AddOrUpdateDaemonPodTolerations(spec)
	return NodesFor(spec)
}
