package rollout

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	schedulinghelpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
	daemonutil "k8s.io/kubernetes/pkg/controller/daemon/util"

	"headroom.internal/headroom/internal/model/workload"
)

// daemonSet follows pkg/controller/daemon: it first gives each eligible node a pod, and then replaces the old ones,
// creating first if it may surge and deleting first if not.
func (c *course) daemonSet() func(*play) bool {
	// served says of each eligible node whether it has a pod.
	served := c.eligibleNodes()
	slices.SortFunc(c.members, func(a, b member) int { return downFirst(a.running, b.running) })
	var condemned, outdated queue
	missing := int64(len(served))
	// In mid-surge a node has two pods, and the new one stays.
	for _, updated := range []bool{true, false} {
		for _, m := range c.members {
			if m.updated != updated {
				continue
			}
			one := run{m.cohort, m.running, 1}
			for _, pod := range m.pods {
				if taken, eligible := served[pod.node]; taken || !eligible {
					condemned = condemned.with(one)
					continue
				}
				served[pod.node] = true
				missing--
				if !updated {
					outdated = outdated.with(one)
				}
			}
		}
	}
	return func(p *play) bool {
		p.wanted = int64(len(served))
		if !p.addRevision() {
			return false
		}
		condemned, old := slices.Clone(condemned), slices.Clone(outdated)
		p.remove(&condemned, p.pods)
		if !p.addFresh(missing) {
			return false
		}
		if scaled(c.Plan.Surge, p.wanted, true) > 0 {
			return p.createFirst(old)
		}
		return p.deleteFirst(old, max(1, scaled(c.Plan.Unavailable, p.wanted, true)), c.Plan.Strategy == workload.Rolling)
	}
}

// eligibleNodes is NodeShouldRunDaemonPod for every node; that function would parse the affinity anew for each.
func (c *course) eligibleNodes() map[string]bool {
	eligible := make(map[string]bool, len(c.state.Nodes))
	if len(c.state.Nodes) == 0 {
		for _, m := range c.members {
			for _, pod := range m.pods {
				eligible[pod.node] = false
			}
		}
		return eligible
	}
	spec := c.Template.Spec.DeepCopy()
	daemonutil.AddOrUpdateDaemonPodTolerations(spec)
	affinity := nodeaffinity.NewRequiredNodeAffinity(spec.NodeSelector, spec.Affinity)
	repels := func(t *v1.Taint) bool { return t.Effect != v1.TaintEffectPreferNoSchedule }
	for _, node := range c.state.Nodes {
		if matches, _ := affinity.Match(node); !matches || spec.NodeName != "" && spec.NodeName != node.Name {
			continue
		}
		if _, repelled := schedulinghelpers.FindMatchingUntoleratedTaint(klog.Logger{}, node.Spec.Taints, spec.Tolerations, repels, true); !repelled {
			eligible[node.Name] = false
		}
	}
	return eligible
}
