package scaleup

import (
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"

	"headroom.internal/headroom/internal/model/admission"
)

const (
	// StartUp is how long after it registers a node may take to get ready, lose its taints and list its devices.
	StartUp = 15 * time.Minute
	// FactsWait is how long a new node that is Ready may take to report its zones before pods go there without.
	FactsWait = 2 * time.Minute
)

func young(node *v1.Node, now time.Time) bool { return now.Sub(node.CreationTimestamp.Time) < StartUp }

func readySince(node *v1.Node) (since time.Time, ready bool) {
	for _, c := range node.Status.Conditions {
		if c.Type == v1.NodeReady && c.Status == v1.ConditionTrue {
			return c.LastTransitionTime.Time, true
		}
	}
	return time.Time{}, false
}

// Leaving tells whether a node is cordoned, or an autoscaler is removing it.
func Leaving(node *v1.Node) bool {
	return node.DeletionTimestamp != nil || node.Spec.Unschedulable || slices.ContainsFunc(node.Spec.Taints, func(t v1.Taint) bool {
		return t.Key == "ToBeDeletedByClusterAutoscaler" || t.Key == "karpenter.sh/disrupted"
	})
}

// Awaited returns the new nodes whose zones are not known yet, each with the time at which the wait for them ends.
// Nodes are not awaited if none has reported, or if those of their kind never do.
func Awaited(nodes []*v1.Node, reported func(node string) bool, now time.Time) map[string]time.Time {
	deadline := func(node *v1.Node) time.Time {
		last := node.CreationTimestamp.Add(StartUp)
		if since, ready := readySince(node); ready && since.Add(FactsWait).Before(last) {
			return since.Add(FactsWait)
		}
		return last
	}
	var fresh []*v1.Node
	for _, node := range nodes {
		if young(node, now) && now.Before(deadline(node)) && !reported(node.Name) && !admission.Exempt(node) {
			fresh = append(fresh, node)
		}
	}
	if len(fresh) == 0 {
		return nil
	}
	reporting, silent := map[kind]bool{}, map[kind]bool{}
	for _, node := range nodes {
		if reported(node.Name) {
			reporting[kindOf(node)] = true
		} else if !now.Before(deadline(node)) {
			silent[kindOf(node)] = true
		}
	}
	awaited := map[string]time.Time{}
	for _, node := range fresh {
		if k := kindOf(node); reporting[k] || len(reporting) > 0 && !silent[k] {
			awaited[node.Name] = deadline(node)
		}
	}
	return awaited
}

// WaitsForFacts tells whether a pod should stay off an awaited node. A node's own pods do not, since the agent may need them.
func WaitsForFacts(pod *admission.Pod) bool {
	object := pod.Object()
	return pod.Aligned() && !admission.ComesWithNode(object) && !admission.Critical(object) && admission.PinnedTo(object) == ""
}
