package diagnose

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	stock "k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/source"
	"headroom.internal/headroom/internal/cli/words"
	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/model/message"
	"headroom.internal/headroom/internal/model/quota"
	"headroom.internal/headroom/internal/simulate"
	"headroom.internal/headroom/internal/state/leader"
	configv1 "headroom.internal/headroom/pkg/apis/config/v1"
)

// pendingFindings asks the nodes, in one pass over the cluster, about a pod of each group that has no node.
func (q *inquiry) pendingFindings(ctx context.Context) (findings []answer.Finding) {
	var pending []*group
	var scene source.Scene
	gangs := map[cache.ObjectName]*gang{}
	groupOf := func(pod *v1.Pod) cache.ObjectName { return cache.NewObjectName(pod.Namespace, admission.GroupOf(pod)) }
	for _, g := range q.groups {
		if g.outdated || g.cause != answer.NoScheduler && g.cause != answer.Unschedulable {
			continue
		}
		members, read := gangs[groupOf(g.pod)]
		if !read {
			members = q.readGang(ctx, g.pod)
			if gangs[groupOf(g.pod)] = members; members != nil {
				scene.Pods = append(scene.Pods, members.waiting...)
			}
		}
		// A scheduler also says nothing of a pod whose group is incomplete, or whose device claims are missing.
		switch {
		case members != nil && members.incomplete() != "":
			findings = append(findings, q.incompleteGang(g, members.incomplete()))
		case g.cause == answer.NoScheduler && len(g.pod.Spec.ResourceClaims) == 0:
			findings = append(findings, q.noScheduler(ctx, g))
		default:
			pending, scene.Pods = append(pending, g), append(scene.Pods, g.pod)
		}
	}
	if len(pending) == 0 {
		return findings
	}
	simulator := q.Simulate(ctx, scene)
	if simulator == nil {
		return nil
	}
	surveys := make([]*answer.Obstacles, len(pending))
	for i, g := range pending {
		if simulator.NodesKnown {
			surveys[i] = answer.NewObstacles(simulator.Survey(ctx, g.pod))
		}
	}
	for i, g := range pending {
		if members := gangs[groupOf(g.pod)]; members != nil && g.cause == answer.Unschedulable && simulator.Complete {
			if members.place(ctx, simulator); members.short != nil {
				findings = append(findings, q.shortGang(ctx, g, members))
				continue
			}
		}
		obstacles := surveys[i]
		byClaims := func(group answer.NodeGroup) bool { return group.Filter == stock.DynamicResources }
		switch {
		case g.cause == answer.NoScheduler && (obstacles == nil || len(obstacles.Open) > 0 || !slices.ContainsFunc(obstacles.Groups, byClaims)):
			findings = append(findings, q.noScheduler(ctx, g))
		case simulator.Complete:
			f := q.unschedulable(ctx, g, obstacles)
			q.adviseMoves(ctx, &f, g.pod, simulator)
			q.adviseOnSurge(ctx, &f, g.pod)
			q.adviseUndo(ctx, &f, g)
			findings = append(findings, f)
		default:
			// With part of the cluster unseen, the amounts would be wrong. The scheduler's message is the better guide.
			findings = append(findings, q.unschedulable(ctx, g, nil))
		}
	}
	q.Fail(simulator.Err())
	return findings
}

// unschedulable takes nil obstacles if the nodes could not be judged.
func (q *inquiry) unschedulable(ctx context.Context, g *group, obstacles *answer.Obstacles) answer.Finding {
	g.cause = answer.Unschedulable
	pod, said := g.pod, schedulerSaid(g.pod)
	f := g.finding("No scheduler has placed the pod.")
	f.Obstacles = obstacles
	f.Evidence = append(f.Evidence, q.waited(pod))
	if said != "" {
		gist, _, _ := strings.Cut(said, " preemption: 0/") // What follows counts the nodes all over again.
		gist = withoutNewNodes(gist, pod, obstacles)
		f.Evidence = append(f.Evidence, fmt.Sprintf("The scheduler %s last said: %s", pod.Spec.SchedulerName, strings.TrimSuffix(gist, ",")))
	}
	if node := pod.Status.NominatedNodeName; node != "" {
		f.Evidence = append(f.Evidence, fmt.Sprintf("It is nominated to %s, where pods of lower priority are making way.", node))
	}

	overQuota, byDriver := q.overQuota(ctx, pod), q.heldForDriver(ctx, pod, obstacles)
	switch {
	case overQuota != "":
		f.Summary = overQuota
		f.Next = append(f.Next, answer.Inspect.Advise("See what uses the quota.", q.Kubectl(pod.Namespace, "headroom", "quota")))
	case obstacles == nil:
		f.Summary = "No node has taken the pod. You may not read enough to check the nodes, so go by what the scheduler said."
	case len(obstacles.Open) == 0:
		f.Summary = strings.Join(slices.Concat([]string{"No node can take the pod."}, q.nameClaims(ctx, &f, pod), []string{obstacles.Explanation}), " ")
		if len(f.Next) == 0 {
			f.Next = append(f.Next, q.lookCloser(pod, obstacles))
		}
	case obstacles.Wait != "":
		f.Summary = "The pod has to wait. " + obstacles.Wait
	case said == "":
		f.Summary = "The pod is new, and its scheduler has not looked at it yet."
	case byDriver != "":
		f.Summary = byDriver
		f.Next = append(f.Next, answer.Inspect.Advise("See the pods that are stranded there.", q.Kubectl(pod.Namespace, "headroom")))
	default:
		f.Summary = fmt.Sprintf("By the stock filters and the kubelet's rules the pod fits on %s. "+
			"Its scheduler has yet to try again, or holds it for a reason of its own, such as a recent rejection.", words.AFew(obstacles.Open))
		if down := q.deadLease(ctx, pod.Spec.SchedulerName); down != "" {
			f.Evidence = append(f.Evidence, down)
		}
	}
	if obstacles != nil {
		// An autoscaler runs the stock filters, so to it a pod that passes them somewhere lacks no node.
		obstacles.UnseenByAutoscaler = obstacles.UnseenByAutoscaler || len(obstacles.Open) > 0 && said != ""
	}
	q.aboutNewNodes(ctx, pod, &f)
	return f
}

func (q *inquiry) lookCloser(pod *v1.Pod, obstacles *answer.Obstacles) answer.Advice {
	by := func(filters ...string) bool { return refusedBy(obstacles, filters...) }
	const room = "See what is free, and who holds the rest."
	switch {
	case obstacles.TooLargeForZones:
		return answer.Inspect.Advise("See how large the zones are.", q.Kubectl("", "headroom", "nodes", "--zones"))
	case by(simulate.KubeletFilter):
		return answer.Inspect.Advise(room, q.Kubectl("", "headroom", "nodes", "--zones", "--pods"))
	case by(stock.VolumeBinding, stock.VolumeZone, stock.VolumeRestrictions):
		return answer.Inspect.Advise("See the state of its volume claims.", q.Kubectl(pod.Namespace, "describe", "persistentvolumeclaims"))
	case by(stock.NodeResourcesFit, stock.DynamicResources):
		return answer.Inspect.Advise(room, q.Kubectl("", "headroom", "nodes", "--pods"))
	}
	return answer.Inspect.Advise("Compare its constraints with the nodes' labels and taints.", q.Kubectl("", "get", "nodes", "--show-labels"))
}

// overQuota explains the one hold of Headroom's scheduler that has nothing to do with nodes.
func (q *inquiry) overQuota(ctx context.Context, pod *v1.Pod) string {
	if admission.ExemptFromQuota(pod) {
		return ""
	}
	placed := sync.OnceValue(func() (pods []*v1.Pod) {
		q.EachPod(ctx, pod.Namespace, "spec.nodeName!=", func(other *v1.Pod) {
			if !podutil.IsPodTerminal(other) {
				pods = append(pods, source.Trim(other))
			}
		})
		return pods
	})
	for _, limit := range q.limitsOf(ctx, pod.Namespace).Quotas {
		if over, found := quota.FindOverrun(limit, pod, placed, q.Now); found && q.enforcesQuota(ctx, pod) {
			stuck := slices.DeleteFunc(over.Holders, func(holder *v1.Pod) bool {
				_, isStuck := q.StuckSince(holder, q.nodes.Of(ctx, holder))
				return !isStuck
			})
			return strings.Join(message.OverQuota(over, stuck, pod.Namespace), " ")
		}
	}
	return ""
}

func (q *inquiry) enforcesQuota(ctx context.Context, pod *v1.Pod) bool {
	profile, served := q.ProfileFor(ctx, pod)
	return served && profile.QuotaHeadroom == configv1.Enforce
}

func (q *inquiry) noScheduler(ctx context.Context, g *group) answer.Finding {
	pod, scheduler := g.pod, g.pod.Spec.SchedulerName
	f := g.finding("The pod asks for the scheduler %q, and nothing seems to serve that name.", scheduler)
	f.Evidence = append(f.Evidence, fmt.Sprintf("In %s no scheduler has placed %s or said why not, which a running one does within seconds.",
		words.Span(pod.CreationTimestamp.Time, q.Now), pod.Name))
	if down := q.deadLease(ctx, scheduler); down != "" {
		f.Evidence = append(f.Evidence, down)
	}
	if _, known := leases[scheduler]; known {
		f.Next = append(f.Next, answer.Inspect.Advise("Check that the scheduler is installed and running.", q.Kubectl(metav1.NamespaceSystem, "get", "pods")))
		return f
	}
	owner := q.toChange(ctx, pod)
	f.Next = append(f.Next, q.edit(owner, answer.NameScheduler,
		fmt.Sprintf("Start that scheduler, or set schedulerName to %s or %s in %s.", names.Scheduler, v1.DefaultSchedulerName, owner)))
	f.Next = append(f.Next, q.afterEdit(ctx, g)...)
	return f
}

// leases are those of the schedulers that we know.
var leases = map[string]string{names.Scheduler: names.SchedulerLease, v1.DefaultSchedulerName: "kube-scheduler"}

// deadLease is evidence that a scheduler is down, if its Lease gives any.
func (q *inquiry) deadLease(ctx context.Context, scheduler string) string {
	name, known := leases[scheduler]
	if !known {
		return ""
	}
	read := source.Read{Resource: "leases", Namespace: metav1.NamespaceSystem, Effect: "whether the scheduler is alive is unknown"}
	object, ok := source.Get(ctx, q.Cluster, read, q.CoordinationV1().Leases(read.Namespace).Get, name)
	switch {
	case !ok:
	case object == nil:
		return fmt.Sprintf("There is no Lease %s in %s, which that scheduler takes unless leader election is off.", name, read.Namespace)
	case !leader.Held(object, q.Now):
		return fmt.Sprintf("Nothing holds the Lease %s in %s, so that scheduler is down.", name, read.Namespace)
	}
	return ""
}
