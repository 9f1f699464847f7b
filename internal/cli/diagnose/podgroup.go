package diagnose

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/source"
	"headroom.internal/headroom/internal/cli/words"
	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/model/message"
)

// gang is a pod group that lacks the members, or the nodes, to start.
type gang struct {
	name string
	// minCount is zero if the PodGroup does not exist.
	minCount, bound int
	// waiting are the members with no node, oldest first.
	waiting []*v1.Pod

	tried bool
	// short is the first member that finds no node, after ahead others have. It is nil if enough members find one.
	short     *v1.Pod
	ahead     int
	obstacles *answer.Obstacles
}

// readGang returns nil if no group keeps the pod from being placed by itself, or if that cannot be read.
func (q *inquiry) readGang(ctx context.Context, pod *v1.Pod) *gang {
	g := &gang{name: admission.GroupOf(pod)}
	if g.name == "" {
		return nil
	}
	read := source.Read{Resource: "podgroups", Namespace: pod.Namespace, Effect: "their members are judged one by one"}
	object, ok := source.Get(ctx, q.Cluster, read, q.SchedulingV1beta1().PodGroups(pod.Namespace).Get, g.name)
	switch {
	case ok && object == nil:
		return g
	case !ok || object.Spec.SchedulingPolicy.Gang == nil:
		return nil
	}
	g.minCount = int(object.Spec.SchedulingPolicy.Gang.MinCount)
	whole := q.EachPod(ctx, pod.Namespace, "", func(other *v1.Pod) {
		switch {
		case !admission.SameGroup(other, pod) || podutil.IsPodTerminal(other):
		case other.Spec.NodeName != "":
			g.bound++
		case other.DeletionTimestamp == nil:
			g.waiting = append(g.waiting, source.Trim(other))
		}
	})
	if !whole || g.bound >= g.minCount {
		return nil
	}
	slices.SortFunc(g.waiting, func(a, b *v1.Pod) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	return g
}

// incomplete says why no scheduler tries the gang at all, and is empty if one should.
func (g *gang) incomplete() string {
	switch exist := g.bound + len(g.waiting); {
	case g.minCount == 0:
		return fmt.Sprintf("The pod waits for its PodGroup %s, which does not exist.", g.name)
	case exist < g.minCount:
		return fmt.Sprintf("The pod group %s needs %d members at once, and only %d %s.", g.name, g.minCount, exist, words.Agree(exist, "exists", "exist"))
	}
	return ""
}

func (q *inquiry) incompleteGang(g *group, why string) answer.Finding {
	g.cause = answer.Unschedulable
	f := g.finding("%s", why)
	f.Next = append(f.Next, answer.Inspect.Advise("Find out what should create the rest, and whether a quota stops it.",
		q.Kubectl(g.pod.Namespace, "get", "podgroups,pods,resourcequotas")))
	return f
}

// place tries the gang as a scheduler would, once. It then takes the members off again, which drops their claims.
func (g *gang) place(ctx context.Context, simulator *source.Simulation) {
	if g.tried {
		return
	}
	g.tried = true
	placed := 0
	for i, member := range g.waiting {
		if g.bound+placed+len(g.waiting)-i < g.minCount {
			break
		}
		if node := simulator.Place(ctx, member); node != "" {
			bound := *member
			bound.Spec.NodeName = node
			defer simulator.Remove(ctx, &bound)
			placed++
		} else if g.short == nil {
			g.short, g.ahead, g.obstacles = member, placed, answer.NewObstacles(simulator.Survey(ctx, member))
		}
	}
	if g.bound+placed >= g.minCount {
		g.short = nil
	}
}

func (q *inquiry) shortGang(ctx context.Context, g *group, members *gang) answer.Finding {
	f := q.unschedulable(ctx, g, members.obstacles)
	f.Summary = strings.TrimSpace(fmt.Sprintf("The pod group %s waits until %d members have a node. %s %s", members.name, members.minCount,
		message.Member(members.short.Name, members.ahead), cmp.Or(q.overQuota(ctx, members.short), members.obstacles.Explanation)))
	return f
}
