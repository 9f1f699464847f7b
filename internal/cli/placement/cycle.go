package placement

import (
	"cmp"
	"context"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/helper"
	stock "k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/model/message"
)

// KubeletFilter is the name under which refusals by the kubelet's own rules are grouped.
const KubeletFilter = "NodeAdmission"

// enoughToScore is how many feasible nodes end the search, as in a real scheduler's smallest sample.
const enoughToScore = 100

// notMeantFor are the filters whose nodes the pod was hardly meant for. They are listed last.
var notMeantFor = []string{stock.NodeUnschedulable, stock.TaintToleration, stock.NodeAffinity}

// cycle is one attempt to place one pod.
type cycle struct {
	*Simulator
	pod   *admission.Pod
	state fwk.CycleState
	// blocked is set when the pod is refused before any node is looked at.
	blocked *fwk.Status
	// candidates are the nodes that the pod does not rule out by name.
	candidates []*node
}

func (s *Simulator) begin(ctx context.Context, pod *v1.Pod) *cycle {
	c := &cycle{Simulator: s, state: framework.NewCycleState(), candidates: s.nodes,
		pod: admission.NewPod(pod)}
	if c.pinned() {
		c.only(pod.Spec.NodeName)
		return c
	}
	result, status, _ := s.framework.RunPreFilterPlugins(ctx, c.state, pod)
	if !status.IsSuccess() {
		c.blocked = status
	} else if !result.AllNodes() {
		c.only(result.NodeNames.UnsortedList()...)
	}
	return c
}

// pinned tells whether the pod names its node, so that only the kubelet judges it.
func (c *cycle) pinned() bool { return c.pod.Object().Spec.NodeName != "" }

func (c *cycle) only(names ...string) {
	c.candidates = nil
	for _, name := range slices.Sorted(slices.Values(names)) {
		if n := c.byName[name]; n != nil {
			c.candidates = append(c.candidates, n)
		}
	}
}

// judge is nil for a node that would run the pod.
func (c *cycle) judge(ctx context.Context, n *node) *fwk.Status {
	var policy admission.Policy
	switch {
	case c.blocked != nil:
		return c.blocked
	case c.pinned():
	default:
		if status := c.framework.RunFilterPlugins(ctx, c.state, c.pod.Object(), n.NodeInfo); !status.IsSuccess() {
			return status
		}
		policy = admission.Policy{BackedByDRA: c.backedByDRA, StockFiltersPassed: true}
	}
	// A pod that only has to wait for those ahead of it does run.
	decision := admission.Decide(c.pod, n.kubelet(), policy)
	if decision.Outcome != admission.Refuse {
		return nil
	}
	return message.Held(decision).WithPlugin(KubeletFilter)
}

// Place puts a pod where the scheduler would, and returns the node's name, or nothing if no node takes it.
func (s *Simulator) Place(ctx context.Context, pod *v1.Pod) string {
	c := s.begin(ctx, pod)
	var feasible []fwk.NodeInfo
	for tried := 0; tried < len(c.candidates) && len(feasible) < enoughToScore; tried++ {
		n := c.candidates[s.cursor%len(c.candidates)]
		s.cursor++
		if c.judge(ctx, n) == nil {
			feasible = append(feasible, n.NodeInfo)
		}
	}
	if s.cluster.Fail(ctx.Err()); len(feasible) == 0 || s.cluster.Err() != nil {
		return ""
	}
	name := c.best(ctx, feasible)

	bound := *pod
	bound.Spec.NodeName = name
	if !c.pinned() {
		s.cluster.Fail(s.framework.RunReservePluginsReserve(ctx, c.state, &bound, name).AsError())
		s.settleClaims(&bound)
	}
	s.cluster.Fail(s.snapshot.AddPod(podInfo(&bound), name))
	s.byName[name].view = nil
	return name
}

// best breaks ties by name, where a real scheduler draws lots.
func (c *cycle) best(ctx context.Context, feasible []fwk.NodeInfo) string {
	if len(feasible) == 1 {
		return feasible[0].Node().Name
	}
	c.cluster.Fail(c.framework.RunPreScorePlugins(ctx, c.state, c.pod.Object(), feasible).AsError())
	scores, status := c.framework.RunScorePlugins(ctx, c.state, c.pod.Object(), feasible)
	if !status.IsSuccess() {
		c.cluster.Fail(status.AsError())
		return feasible[0].Node().Name
	}
	return slices.MinFunc(scores, func(a, b fwk.NodePluginScores) int {
		return cmp.Or(cmp.Compare(b.TotalScore, a.TotalScore), cmp.Compare(a.Name, b.Name))
	}).Name
}

// Survey asks every node about some pods, and places none. Several pods make sense when each is tied to its own node.
// The explanation is the first pod's.
func (s *Simulator) Survey(ctx context.Context, pods ...*v1.Pod) *answer.Obstacles {
	obstacles := &answer.Obstacles{}
	for i, pod := range pods {
		c := s.begin(ctx, pod)
		statuses := map[string]*fwk.Status{}
		for _, n := range c.candidates {
			name := n.Node().Name
			if statuses[name] = c.judge(ctx, n); statuses[name] == nil {
				obstacles.Open = append(obstacles.Open, name)
			} else {
				group(obstacles, pod, n.Node(), statuses[name])
			}
		}
		if i == 0 && len(obstacles.Open) == 0 {
			obstacles.Explanation = c.explain(statuses)
		}
	}
	slices.SortStableFunc(obstacles.Groups, func(a, b answer.NodeGroup) int {
		return cmp.Or(slices.Index(notMeantFor, a.Filter)-slices.Index(notMeantFor, b.Filter), len(b.Nodes)-len(a.Nodes))
	})
	obstacles.UnseenByAutoscaler = len(obstacles.Open) == 0 && pods[0].Spec.NodeName == "" &&
		slices.ContainsFunc(obstacles.Groups, func(g answer.NodeGroup) bool { return g.Filter == KubeletFilter })
	return obstacles
}

func (c *cycle) explain(statuses map[string]*fwk.Status) string {
	switch {
	case len(c.nodes) == 0:
		return "The cluster has no nodes."
	case len(c.candidates) == 0:
		return "The pod is tied to a node that does not exist."
	}
	infos := make([]fwk.NodeInfo, len(c.nodes))
	for i, n := range c.nodes {
		infos[i] = n.NodeInfo
	}
	ruledOut := fwk.NewStatus(fwk.UnschedulableAndUnresolvable)
	return strings.Join(message.Pending(c.pod, infos, func(name string) *fwk.Status { return cmp.Or(statuses[name], ruledOut) }), " ")
}

func group(obstacles *answer.Obstacles, pod *v1.Pod, node *v1.Node, status *fwk.Status) {
	reasons := slices.Sorted(slices.Values(status.Reasons()))
	reason := strings.TrimPrefix(strings.Join(slices.Compact(reasons), ", "), "node(s) ")
	// The scheduler keeps a taint to itself, as its message goes to users who may not read nodes. Ours could.
	if status.Plugin() == stock.TaintToleration {
		taint, _ := corev1helpers.FindMatchingUntoleratedTaint(klog.Logger{}, node.Spec.Taints, pod.Spec.Tolerations, helper.DoNotScheduleTaintsFilterFunc(), true)
		reason = "had the untolerated taint " + taint.ToString()
	}
	i := slices.IndexFunc(obstacles.Groups, func(g answer.NodeGroup) bool { return g.Reason == reason })
	if i < 0 {
		i = len(obstacles.Groups)
		obstacles.Groups = append(obstacles.Groups, answer.NodeGroup{Filter: status.Plugin(), Reason: reason})
	}
	obstacles.Groups[i].Nodes = append(obstacles.Groups[i].Nodes, node.Name)
}
