package simulate

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/helper"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
	affinityplugin "k8s.io/kubernetes/pkg/scheduler/framework/plugins/nodeaffinity"

	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/model/message"
)

// KubeletFilter is the name under which refusals by the kubelet's own rules are grouped.
const KubeletFilter = "NodeAdmission"

// notMeantFor are the filters whose nodes the pod was hardly meant for. They are listed last.
var notMeantFor = []string{names.NodeUnschedulable, names.TaintToleration, names.NodeAffinity}

// Obstacles is what the nodes say to a pod.
type Obstacles struct {
	Groups []Group
	// Open are the nodes that would run it, now or after a brief wait.
	Open []string
	// Wait says what the pod waits for, if each of them has such a wait.
	Wait string
	// Explanation gives the amounts and what would help, if no node is open.
	Explanation string
	// UnseenByAutoscaler tells that no node is open, though the stock filters pass on some.
	UnseenByAutoscaler bool
	// TooLargeForZones tells that no node which the pod may use could align it, even when empty.
	TooLargeForZones bool
	// Tied tells that no node is open, and that the pod can go to only one, so that a new node would not help.
	Tied bool
}

// Group is the nodes that one filter refuses for the same reason.
type Group struct {
	Filter, Reason string
	Nodes          []string
}

// Survey asks every node about some pods, and places none. Several pods make sense when each is tied to its own node.
// The explanation is the first pod's.
func (s *Simulator) Survey(ctx context.Context, pods ...*v1.Pod) *Obstacles {
	obstacles := &Obstacles{}
	for i, pod := range pods {
		c := s.begin(ctx, pod)
		statuses := map[string]*fwk.Status{}
		var waits []string
		for _, n := range c.candidates {
			if s.fail(ctx.Err()); s.err != nil {
				return obstacles
			}
			name := n.Node().Name
			if statuses[name] = c.judge(ctx, n); statuses[name] == nil {
				obstacles.Open = append(obstacles.Open, name)
				if d, _ := c.decide(ctx, n); d.Outcome == admission.Wait {
					waits = append(waits, message.Refusal(d.First(), name))
				}
			} else {
				group(obstacles, pod, n.Node(), statuses[name])
			}
		}
		if i == 0 && len(obstacles.Open) == 0 {
			obstacles.Tied = s.tieOf(pod).node != nil
			obstacles.Explanation, obstacles.TooLargeForZones = c.explain(statuses, obstacles.Groups, obstacles.Tied)
		} else if i == 0 && len(waits) == len(obstacles.Open) {
			obstacles.Wait = waits[0]
		}
	}
	slices.SortStableFunc(obstacles.Groups, byCloseness)
	obstacles.UnseenByAutoscaler = len(obstacles.Open) == 0 && pods[0].Spec.NodeName == "" &&
		slices.ContainsFunc(obstacles.Groups, func(g Group) bool { return g.Filter == KubeletFilter })
	return obstacles
}

func (c *cycle) explain(statuses map[string]*fwk.Status, groups []Group, tied bool) (text string, tooLargeForZones bool) {
	switch {
	case len(c.nodes) == 0:
		return "The cluster has no nodes.", false
	case len(c.candidates) == 0:
		return "The pod is tied to a node that does not exist.", false
	}
	ruledOut := fwk.NewStatus(fwk.UnschedulableAndUnresolvable)
	statusOf, tooLargeForZones := message.TooLargeForZones(c.infos(), func(name string) *fwk.Status { return cmp.Or(statuses[name], ruledOut) },
		func(info fwk.NodeInfo) admission.Decision {
			return admission.Decide(c.pod, c.byName[info.Node().Name].kubelet(), c.policy)
		})
	sentences := message.Pending(c.pod, c.infos(), statusOf)
	// A scheduler's message counts the nodes by reason, and so can do with a bare remedy. Ours must give the cause.
	if len(sentences) == 0 || strings.HasPrefix(sentences[0], message.RemedyLead) {
		closest := slices.MinFunc(groups, byCloseness)
		sentences = slices.Insert(sentences, 0, fmt.Sprintf("%d of %d nodes: %s.", len(closest.Nodes), len(c.nodes), closest.Reason))
	}
	if tied {
		sentences = sentences.ForTiedPod()
	}
	return sentences.Paragraph(), tooLargeForZones
}

func byCloseness(a, b Group) int {
	return cmp.Or(slices.Index(notMeantFor, a.Filter)-slices.Index(notMeantFor, b.Filter), len(b.Nodes)-len(a.Nodes))
}

func group(obstacles *Obstacles, pod *v1.Pod, node *v1.Node, status *fwk.Status) {
	// The filters of cordons and taints run first, but curing those would not open a node that the pod does not select.
	if plugin := status.Plugin(); plugin == names.NodeUnschedulable || plugin == names.TaintToleration {
		if selected, _ := nodeaffinity.GetRequiredNodeAffinity(pod).Match(node); !selected {
			status = fwk.NewStatus(fwk.UnschedulableAndUnresolvable, affinityplugin.ErrReasonPod).WithPlugin(names.NodeAffinity)
		}
	}
	reasons := slices.Sorted(slices.Values(status.Reasons()))
	reason := strings.TrimPrefix(strings.Join(slices.Compact(reasons), ", "), "node(s) ")
	// The scheduler does not name the taint, since its message reaches users who may not read nodes. A survey names it.
	if status.Plugin() == names.TaintToleration {
		taint, _ := corev1helpers.FindMatchingUntoleratedTaint(klog.Logger{}, node.Spec.Taints, pod.Spec.Tolerations, helper.DoNotScheduleTaintsFilterFunc(), true)
		reason = "had the untolerated taint " + taint.ToString()
	}
	i := slices.IndexFunc(obstacles.Groups, func(g Group) bool { return g.Reason == reason })
	if i < 0 {
		i = len(obstacles.Groups)
		obstacles.Groups = append(obstacles.Groups, Group{Filter: status.Plugin(), Reason: reason})
	}
	obstacles.Groups[i].Nodes = append(obstacles.Groups[i].Nodes, node.Name)
}

// NotMeantFor tells whether the nodes are cordoned, tainted or not selected, so that the pod was hardly meant for them.
func (g Group) NotMeantFor() bool { return slices.Contains(notMeantFor, g.Filter) }
