package diagnose

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/source"
	"headroom.internal/headroom/internal/cli/usage"
	"headroom.internal/headroom/internal/cli/words"
	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/model/kinds"
	"headroom.internal/headroom/internal/model/quota"
)

// startupPatience is how long a pod or a workload may be unready before that is worth a look.
const startupPatience = 2 * time.Minute

// glance is the work of one overview.
type glance struct {
	*source.Cluster
	// namespace is where to look for trouble. It is empty for everywhere.
	namespace string
	result    answer.Overview
	ailing    map[groupKey]*ailing
	// headcounts are by controller.
	headcounts map[identity]headcount
}

// ailing is the pods of one owner that share a symptom.
type ailing struct {
	// first has only the name and owners of a pod.
	first metav1.ObjectMeta
	count int
}

// Overview gives the cluster's totals, and what needs attention in a namespace, or in all if it is empty.
func Overview(ctx context.Context, c *source.Cluster, catalog *kinds.Catalog, namespace string) answer.Overview {
	g := &glance{Cluster: c, namespace: namespace, ailing: map[groupKey]*ailing{}, headcounts: map[identity]headcount{}}
	census := c.Census(ctx, source.Query{Visit: func(pod *v1.Pod, node *v1.Node) { g.addPod(ctx, pod, node) }})
	if census.NodesKnown {
		g.addNodes(ctx, census)
	}
	g.addAiling(ctx)
	if !census.PodsKnown {
		g.namespace = c.Namespace
	}
	quotas, _ := c.Quotas(ctx, g.namespace)
	g.addWorkloads(ctx, quotas)
	g.addOperated(ctx, catalog)
	g.addQuotas(quotas)
	slices.SortFunc(g.result.Attention, func(a, b answer.Concern) int {
		return cmp.Or(compareCauses(a.Cause, b.Cause), b.Pods-a.Pods, cmp.Compare(a.Command, b.Command), cmp.Compare(a.Summary, b.Summary))
	})
	g.result.Header = c.Header("Overview")
	return g.result
}

func (g *glance) add(cause answer.Cause, object answer.Ref, pods int, summary string, command ...string) {
	g.result.Attention = append(g.result.Attention, answer.Concern{Cause: cause, Object: object, Pods: pods, Summary: summary,
		Command: g.Kubectl(object.Namespace, append([]string{"headroom"}, command...)...)})
}

func (g *glance) addPod(ctx context.Context, pod *v1.Pod, node *v1.Node) {
	if g.namespace != "" && pod.Namespace != g.namespace {
		return
	}
	key := groupKey{symptom: classify(ctx, g.Cluster, pod, node), owner: controllerOf(pod)}
	if metav1.GetControllerOfNoCopy(pod) != nil {
		g.headcounts[key.owner] = g.headcounts[key.owner].with(pod)
	}
	starting := g.Now.Sub(pod.CreationTimestamp.Time) < startupPatience
	switch {
	case key.cause == "", key.cause == answer.Gated, key.cause == answer.Failed: // These wait or end by design.
		return
	case key.cause == answer.OOMKilled && podutil.IsPodTerminal(pod):
		return
	case key.cause == answer.NotReady && (starting || key.detail == terminating):
		return
	case key.cause == answer.Unschedulable && schedulerSaid(pod) == "":
		return
	case key.cause == answer.Stuck:
		key.detail = ""
	}
	if g.ailing[key] == nil {
		g.ailing[key] = &ailing{first: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, OwnerReferences: pod.OwnerReferences}}
	}
	g.ailing[key].count++
}

// addAiling names each group by its topmost owner, so that the revisions of a Deployment count as one.
func (g *glance) addAiling(ctx context.Context) {
	type key struct {
		symptom
		owner answer.Ref
	}
	counts := map[key]int{}
	for k, pods := range g.ailing {
		owner := g.TopOwner(ctx, &pods.first)
		if owner == nil {
			owner = new(answer.PodRef(&pods.first))
		}
		counts[key{k.symptom, *owner}] += pods.count
	}
	for k, count := range counts {
		g.add(k.cause, k.owner, count, k.headline(count), "why", k.owner.String())
	}
}

func (g *glance) addNodes(ctx context.Context, census *source.Census) {
	g.result.Nodes = map[answer.NodeState]int{}
	books := usage.Open(ctx, g.Cluster, census)
	var ready []answer.Node
	for _, node := range census.Nodes {
		account, ref := books.Node(node, usage.NodesQuery{}), answer.Ref{Kind: "Node", Name: node.Name}
		g.result.Nodes[account.State]++
		if state, since := source.State(node.Node); state != answer.NodeReady {
			g.add(answer.NodeDown, ref, 0, fmt.Sprintf("%s for %s", state, words.Span(since.Time, g.Now)), "nodes", node.Name, "--pods")
			continue
		}
		ready = append(ready, account)
		if admission.Troubled(node.Node) {
			g.add(answer.NodePressure, ref, 0, "under pressure, so its kubelet turns pods away", "nodes", node.Name, "--pods")
		}
		if n := account.HiddenStaticPods; n > 0 {
			g.add(answer.HiddenStaticPods, ref, n, "the API does not show the room taken by "+words.Count(n, "static pod"), "nodes", node.Name, "--pods")
		}
	}
	g.result.Totals = usage.Totals(ready)
}

func (g *glance) addQuotas(quotas []*v1.ResourceQuota) {
	for _, q := range quotas {
		var full []string
		headroom := quota.Headroom(q)
		for _, name := range slices.Sorted(maps.Keys(headroom)) {
			// A limit of zero that nothing breaks is a ban, not a shortage.
			if left, used := headroom[name], q.Status.Used[name]; left.Sign() <= 0 && !used.IsZero() {
				full = append(full, string(name))
			}
		}
		if len(full) > 0 {
			g.add(answer.QuotaFull, answer.Ref{Kind: "ResourceQuota", Namespace: q.Namespace, Name: q.Name}, 0, "no headroom in "+words.AFew(full), "quota")
		}
	}
}
