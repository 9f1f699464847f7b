package evict

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	v1helper "k8s.io/kubernetes/pkg/apis/core/v1/helper"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/source"
	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/model/lessons"
	"headroom.internal/headroom/internal/model/resources"
)

// Drain forecasts "kubectl drain" for the named nodes, or else for those that a label selector matches.
func Drain(ctx context.Context, c *source.Cluster, names []string, selector string) answer.Drain {
	nodes := findNodes(ctx, c, names, selector)
	residents, whole := residentsOf(ctx, c, nodes)
	if !whole {
		c.Fail(errors.New("you are not allowed to list the pods of all namespaces, without which nothing can be said"))
	}
	scene := source.Scene{Removable: map[types.UID]bool{}, Evicts: true}
	for _, r := range residents {
		if !admission.ComesWithNode(r.Pod) {
			scene.Pods, scene.Removable[r.UID] = append(scene.Pods, r.Pod), true
		}
	}
	simulator := c.Simulate(ctx, scene)
	if simulator == nil {
		return answer.Drain{}
	}
	if !simulator.NodesKnown {
		c.Fail(errors.New("you are not allowed to list nodes, without which nothing can be said"))
	}
	d := &drain{rules: newRules(c), simulator: simulator, nodes: nodes, rejections: map[string]map[attempt]lessons.Rejection{}, lost: map[string]bool{}}
	for _, node := range simulator.Nodes() {
		d.lost[node.Name] = admission.Lost(node)
	}
	result := answer.Drain{Nodes: nodes, Pods: d.play(ctx, inOrder(residents, nodes, -1))}
	// The pods of a node are evicted all at once, so their replacements can come in any order.
	if other := d.play(ctx, inOrder(residents, nodes, 1)); harmed(other) != harmed(result.Pods) {
		result.Notes = append(result.Notes, fmt.Sprintf("The outcome depends on the order in which the new pods come: %d are harmed in one order and %d in another. "+
			"This forecast is the worse.", harmed(result.Pods), harmed(other)))
		if harmed(other) > harmed(result.Pods) {
			result.Pods = other
		}
	}
	c.Fail(simulator.Err())
	slices.SortFunc(result.Pods, func(a, b answer.DrainedPod) int {
		return cmp.Or(slices.Index(worstFirst, a.Fate)-slices.Index(worstFirst, b.Fate), cmp.Compare(a.Pod.Namespace, b.Pod.Namespace), cmp.Compare(a.Pod.Name, b.Pod.Name))
	})
	switch {
	case harmed(result.Pods) > 0:
		result.Verdict = answer.Unsafe
	case !simulator.Complete || slices.ContainsFunc(result.Pods, func(pod answer.DrainedPod) bool { return pod.Fate == answer.FateUnknown }):
		result.Verdict = answer.DrainUnknown
	default:
		result.Verdict = answer.Safe
	}
	result.Next, result.Header = []answer.Step{d.command(residents, result.Pods)}, c.Header("Drain")
	return result
}

func findNodes(ctx context.Context, c *source.Cluster, names []string, selector string) (found []string) {
	if len(names) == 0 {
		names = []string{""}
	}
	for _, name := range names {
		nodes, known := c.Nodes(ctx, name, selector)
		switch {
		case !known:
			c.Fail(errors.New("you are not allowed to read nodes, without which nothing can be said"))
		case len(nodes) == 0 && name == "":
			c.Fail(fmt.Errorf("no node matches %q", selector))
		case len(nodes) == 0:
			c.Fail(fmt.Errorf("there is no node %q", name))
		}
		for _, node := range nodes {
			if !slices.Contains(found, node.Name) {
				found = append(found, node.Name)
			}
		}
	}
	return found
}

var worstFirst = []answer.Fate{answer.FateBlocked, answer.FateLost, answer.FateWaits, answer.FateRejected, answer.FateReturns,
	answer.FateUnknown, answer.FateMoves, answer.FateEnds, answer.FateStays}

func harmed(pods []answer.DrainedPod) (count int) {
	for _, pod := range pods {
		if slices.Index(worstFirst, pod.Fate) < slices.Index(worstFirst, answer.FateUnknown) {
			count++
		}
	}
	return count
}

// inOrder sorts the pods node by node and, on each, by size: rising if direction is 1, and falling if it is -1.
func inOrder(residents []resident, nodes []string, direction int) []resident {
	keys := map[types.UID][]int64{}
	for _, r := range residents {
		requests, devices := resources.Of(r.Pod), int64(0)
		for name, amount := range requests {
			if v1helper.IsExtendedResourceName(name) {
				devices += amount
			}
		}
		keys[r.UID] = []int64{int64(slices.Index(nodes, r.Spec.NodeName)), devices, requests[v1.ResourceCPU], requests[v1.ResourceMemory]}
	}
	return slices.SortedStableFunc(slices.Values(residents), func(a, b resident) int {
		return cmp.Or(cmp.Compare(keys[a.UID][0], keys[b.UID][0]), direction*slices.Compare(keys[a.UID], keys[b.UID]))
	})
}

// command has the flags without which kubectl would refuse to start.
func (d *drain) command(residents []resident, forecast []answer.DrainedPod) answer.Step {
	step, args := answer.Step{Text: "This would drain them."}, slices.Concat([]string{"drain"}, d.nodes, []string{"--ignore-daemonsets"})
	if len(d.nodes) == 1 {
		step.Text = "This would drain it."
	}
	if slices.ContainsFunc(forecast, func(pod answer.DrainedPod) bool { return pod.Fate == answer.FateBlocked }) {
		step.Text = "This would start the drain, which cannot finish while a pod blocks it."
	}
	evicted := slices.DeleteFunc(slices.Clone(residents), func(r resident) bool { return admission.ComesWithNode(r.Pod) })
	if slices.ContainsFunc(evicted, func(r resident) bool { return metav1.GetControllerOfNoCopy(r.Pod) == nil }) {
		args, step.Risk = append(args, "--force"), "Pods that have no controller are gone for good. "
	}
	if slices.ContainsFunc(evicted, func(r resident) bool { return hasEmptyDir(r.Pod) }) {
		args, step.Risk = append(args, "--delete-emptydir-data"), step.Risk+"The data in emptyDir volumes is lost."
	}
	step.Command, step.Risk = d.Kubectl("", args...), strings.TrimSpace(step.Risk)
	return step
}
