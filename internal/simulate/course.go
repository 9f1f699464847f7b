package simulate

import (
	"context"
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
	"k8s.io/utils/ptr"

	"headroom.internal/headroom/internal/model/rollout"
	"headroom.internal/headroom/internal/model/workload"
)

// Course is what the nodes make of a rollout. Its text is fit for the workload's tenant: it names no pod but the
// workload's own, and no amount that others use or leave free.
type Course struct {
	// Forecast has Unproven set for any loss that is not Certain.
	rollout.Forecast
	// Certain tells that a running pod goes, and that its replacement is tied to a node which can never run it.
	Certain bool
	// Tied tells that the pod which is refused can go to only one node, so that no other node bears on the course.
	Tied bool
	// Blockers are old pods that hold what a new pod needs, and that go only once it runs.
	Blockers []Blocker
}

// Course judges the run where it stands. It Finishes if no pod has been refused.
func (r *Run) Course(ctx context.Context) Course {
	w := r.Workload
	c := Course{Forecast: rollout.Forecast{Kind: w.ShownKind(), Name: w.Name, Outcome: rollout.Finishes}}
	if len(r.Refused) == 0 {
		return c
	}
	goesAhead := r.tally(&c.Forecast)
	step, tie, never := r.worstRefusal(ctx)
	c.Tied, c.Certain = tie.node != nil, never != "" && r.costsRunningPod(step) && c.Lost > 0 && goesAhead
	c.Unproven = c.Lost > 0 && !c.Certain
	if never != "" {
		c.Obstacles = []string{fmt.Sprintf("its new pod is %s, and can never run there: %s", tie, never)}
		return c
	}

	cause, cure := "no node takes its new pod", "a node is added or room is freed"
	if c.Tied {
		cause, cure = fmt.Sprintf("its new pod is %s, which does not take it", tie), "that node takes the new one"
	}
	cause += r.simulator.closestReason(ctx, step.Pod)
	if step.Pod.Spec.NodeName == "" && MayPreempt(step.Pod) {
		cause += ", unless it can preempt other pods"
	}
	c.Obstacles = []string{cause}
	if c.Lost > 0 {
		c.Obstacles = append(c.Obstacles, "a running pod is at stake until "+cure)
	}
	if c.Blockers = r.blockers(ctx); len(c.Blockers) > 0 {
		c.Obstacles = append(c.Obstacles, c.Blocked()+", and no more old pods go until a new one runs"+surgeRemedy[w.Kind])
	}
	return c
}

// Doubt makes a loss uncertain, if there is a reason for that which the simulator cannot see.
func (c *Course) Doubt(doubtful bool) {
	if doubtful {
		c.Certain, c.Unproven = false, c.Lost > 0
	}
}

var surgeRemedy = map[workload.Kind]string{
	workload.Deployment: ": raise maxUnavailable",
	workload.DaemonSet:  ": set maxSurge to 0 and maxUnavailable to 1",
}

// tally counts the pods where the controller gets stuck. It tells whether the controller is sure to get that far,
// which it is not while it may be waiting for pods that are down.
func (r *Run) tally(f *rollout.Forecast) (goesAhead bool) {
	var down, left int64
	for _, pod := range slices.Concat(r.Current, r.Old) {
		if rollout.IsRunning(pod) {
			f.Running++
		} else if !r.gone[pod] {
			down++
		}
	}
	for _, pod := range r.Leaving {
		if !r.gone[pod] && rollout.IsRunning(pod) {
			left++
		}
	}
	w, budget := r.Workload, int64(r.maxUnavailable())
	f.Wanted, f.Updated = int64(r.Wanted), int64(len(r.Staying)+r.Placed)
	f.Pods, f.OnDelete = f.Updated+left, w.Plan.Strategy == workload.OnDelete
	f.Lost = max(0, min(f.Running, f.Wanted)-f.Pods)
	if len(r.replaced) > 0 {
		// Each of these has its own ordinal or volume, so a pod that a scale-up adds does not make up for it.
		f.Lost = 0
		for _, pod := range r.replaced[max(0, len(r.replaced)-(r.Steps-r.Placed)):] {
			if r.gone[pod] && rollout.IsRunning(pod) {
				f.Lost++
			}
		}
	}
	f.AtMost = f.Lost > 1 && w.Plan.Parallel

	if w.Kind == workload.DaemonSet {
		// The run has tried every node. The controller stops once as many nodes lack a running pod as its budget allows.
		var unserved int64
		for _, step := range r.Refused {
			if step.Replaces == nil || !rollout.IsRunning(step.Replaces) {
				unserved++
			}
		}
		f.Pods, f.Lost, down = f.Wanted-unserved, int64(len(r.Refused))-unserved, down+unserved
		if !f.OnDelete {
			f.Lost = min(f.Lost, max(0, budget-unserved))
		}
	}
	if w.Kind == workload.StatefulSet && !w.Plan.Parallel {
		budget = 1
	}
	if f.Outcome = rollout.Stalls; f.Lost > 0 {
		f.Outcome = rollout.Loses
	}
	return down < budget
}

// costsRunningPod tells whether a step's own predecessor runs. Where pods are interchangeable, any old one is that.
func (r *Run) costsRunningPod(step Step) bool {
	if step.Replaces != nil {
		return rollout.IsRunning(step.Replaces)
	}
	return step.Node == "" && len(r.replaced) == 0
}

// worstRefusal prefers a step whose predecessor runs, and then one whose pod can never run on the node that it is tied
// to. The last result is the reason why it cannot, or else empty. Steps on nodes that the simulator lacks are passed over.
func (r *Run) worstRefusal(ctx context.Context) (worst Step, tied tie, never string) {
	worst, rank := r.Refused[0], -1
	for _, step := range r.Refused {
		t := r.simulator.tieOf(step.Pod)
		if t.node == nil {
			continue
		}
		why, score := r.neverRuns(ctx, step, t.node), 0
		if why != "" {
			score++
		}
		if r.costsRunningPod(step) {
			score += 2
		}
		if score > rank {
			worst, tied, never, rank = step, t, why, score
		}
		if score == 3 {
			break
		}
	}
	return worst, tied, never
}

// neverRuns is empty for a node that may be leaving. It is also empty if the model says the same of a pod that does run
// on the node, since one of the two is then wrong.
func (r *Run) neverRuns(ctx context.Context, step Step, n *node) string {
	why := r.simulator.neverRuns(ctx, step.Pod, n)
	if why == "" || MayLeave(n.Node(), r.Workload.Kind) {
		return ""
	}
	i := slices.IndexFunc(r.Removed, func(old *v1.Pod) bool { return old.Spec.NodeName == n.Node().Name && rollout.IsRunning(old) })
	if i >= 0 {
		// Without its node it meets the same profile as the new pod.
		like := *r.Removed[i]
		like.Spec.NodeName = step.Pod.Spec.NodeName
		if r.simulator.neverRuns(ctx, &like, n) != "" {
			return ""
		}
	}
	return why
}

// closestReason is what the nodes that come closest say to a pod, in brackets.
func (s *Simulator) closestReason(ctx context.Context, pod *v1.Pod) string {
	groups := s.Survey(ctx, pod).Groups
	switch {
	case len(groups) == 0:
		return ""
	case groups[0].Filter == names.TaintToleration:
		return " (a taint that it does not tolerate)" // Which one is not for every tenant to know.
	}
	return " (" + strings.TrimPrefix(groups[0].Reason, "had ") + ")"
}

// MayPreempt tells whether the scheduler might evict other pods for this one.
func MayPreempt(pod *v1.Pod) bool {
	return corev1helpers.PodPriority(pod) > 0 && ptr.Deref(pod.Spec.PreemptionPolicy, "") != v1.PreemptNever
}
