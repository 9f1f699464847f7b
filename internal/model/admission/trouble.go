package admission

import (
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/apis/core/v1/helper/qos"

	"headroom.internal/headroom/internal/model/refusal"
)

// trouble is the node conditions under which a kubelet turns pods away. The taints that
// stand for them come later and can be tolerated, which does not move the kubelet.
type trouble struct {
	// severe is disk or PID pressure.
	severe           v1.NodeConditionType
	memory, shutdown bool
}

func troubleOf(node *v1.Node) trouble {
	var t trouble
	for _, c := range node.Status.Conditions {
		switch {
		case c.Type == v1.NodeReady:
			t.shutdown = c.Status == v1.ConditionFalse && strings.Contains(c.Message, "node is shutting down")
		case c.Status != v1.ConditionTrue:
		case c.Type == v1.NodeMemoryPressure:
			t.memory = true
		case c.Type == v1.NodeDiskPressure, c.Type == v1.NodePIDPressure:
			t.severe = c.Type
		}
	}
	return t
}

// Troubled tells whether a node's kubelet turns away even some ordinary pods that fit.
func Troubled(node *v1.Node) bool { return troubleOf(node) != trouble{} }

// silent stands in where upstream's helpers want a logger.
var silent = klog.Logger{}

var memoryPressureTaint = v1.Taint{Key: v1.TaintNodeMemoryPressure, Effect: v1.TaintEffectNoSchedule}

// ShunsMemoryPressure tells whether a kubelet that is short of memory rejects the pod, unless it is critical.
func ShunsMemoryPressure(pod *v1.Pod) bool {
	return qos.GetPodQOS(pod) == v1.PodQOSBestEffort && !corev1helpers.TolerationsTolerateTaint(silent, ownTolerations(pod), &memoryPressureTaint, true)
}

// HandOverToleration is what the guard adds to a pod that it hands over, since a kubelet ignores NoSchedule taints.
var HandOverToleration = v1.Toleration{Operator: v1.TolerationOpExists, Effect: v1.TaintEffectNoSchedule}

// ownTolerations leaves out the guard's, which must not let a pod onto a node that would evict it again at once.
func ownTolerations(pod *v1.Pod) []v1.Toleration {
	tolerations := pod.Spec.Tolerations
	if i := slices.Index(tolerations, HandOverToleration); i >= 0 && PinnedTo(pod) != "" {
		return slices.Concat(tolerations[:i], tolerations[i+1:])
	}
	return tolerations
}

func (n *Node) pressure(p *Pod) (refusal.Refusal, bool) {
	condition := n.trouble.severe
	if condition == "" && n.trouble.memory && ShunsMemoryPressure(p.object) {
		condition = v1.NodeMemoryPressure
	}
	if condition == "" || p.critical {
		return refusal.Refusal{}, false
	}
	return refusal.Refusal{Cause: refusal.Pressure, Reason: "Evicted", Source: refusal.API, Subject: string(condition)}, true
}

// Lost tells whether the control plane no longer hears from a node.
func Lost(node *v1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c v1.NodeCondition) bool {
		return c.Type == v1.NodeReady && c.Status == v1.ConditionUnknown
	})
}
