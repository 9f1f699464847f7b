// Package audit gathers what kubelets have rejected, what warn mode has let through, and what is at risk.
// It needs no part of Headroom to be installed.
package audit

import (
	"cmp"
	"context"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/source"
	"headroom.internal/headroom/internal/cli/usage"
	"headroom.internal/headroom/internal/model/admission"
)

// auditor is the work of one audit.
type auditor struct {
	*source.Cluster
	// scope is the namespace, or empty for all.
	scope    string
	evidence answer.Evidence
	events   events
	owners   owners

	found    map[answer.Ref]*answer.WorkloadAudit
	rejected map[rejectionKey]*rejectedPods
	// closerLook names the nodes whose pods must be read one by one.
	closerLook sets.Set[string]
}

// Audit examines a namespace, or all if it is empty.
func Audit(ctx context.Context, c *source.Cluster, namespace string) answer.Audit {
	a := &auditor{Cluster: c, scope: namespace, owners: newOwners(c),
		found: map[answer.Ref]*answer.WorkloadAudit{}, rejected: map[rejectionKey]*rejectedPods{}, closerLook: sets.New[string]()}
	a.readEvents(ctx)
	census := c.Census(ctx, source.Query{Visit: func(pod *v1.Pod, node *v1.Node) {
		if a.covers(pod) {
			a.notePod(ctx, pod)
			a.noteRejectedPod(ctx, pod)
			a.noteMisfit(ctx, pod, node)
		}
	}})
	a.noteRejectionEvents(ctx)
	a.noteOverfull(census)

	nodes := a.lookCloser(ctx)
	a.addRejections(nodes)
	a.addWaivers(ctx)
	a.addRestartRisks(ctx, nodes)
	for _, blocked := range usage.Quotas(ctx, c, namespace).Blocked {
		a.of(a.owners.ofWorkload(ctx, blocked.Workload)).Rollout = &blocked.Forecast
	}
	result := answer.Audit{Namespace: namespace, Evidence: a.evidence, Namespaces: a.byNamespace(ctx)}
	result.Header = c.Header("Audit")
	return result
}

func (a *auditor) covers(pod *v1.Pod) bool { return a.scope == "" || pod.Namespace == a.scope }

// of returns a workload's entry, which it adds if need be.
func (a *auditor) of(workload answer.Ref) *answer.WorkloadAudit {
	if a.found[workload] == nil {
		a.found[workload] = &answer.WorkloadAudit{Workload: workload}
	}
	return a.found[workload]
}

// lookCloser reads the pods again, and this time keeps those of the few nodes that matter.
func (a *auditor) lookCloser(ctx context.Context) map[string]*admission.Node {
	nodes := map[string]*admission.Node{}
	if len(a.closerLook) == 0 {
		return nodes
	}
	census := a.Census(ctx, source.Query{Zones: true, Keep: func(_ *v1.Pod, node *v1.Node) bool { return a.closerLook.Has(node.Name) }})
	for _, node := range census.Nodes {
		if census.NodesKnown && a.closerLook.Has(node.Name) {
			nodes[node.Name] = node.Admission()
		}
	}
	return nodes
}

func (a *auditor) byNamespace(ctx context.Context) (namespaces []answer.NamespaceAudit) {
	for _, ref := range slices.SortedFunc(maps.Keys(a.found), func(a, b answer.Ref) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.String(), b.String()))
	}) {
		if len(namespaces) == 0 || namespaces[len(namespaces)-1].Name != ref.Namespace {
			namespaces = append(namespaces, answer.NamespaceAudit{Name: ref.Namespace, Mode: admission.ChosenMode(a.NamespaceForMode(ctx, ref.Namespace))})
		}
		last := &namespaces[len(namespaces)-1]
		last.Workloads = append(last.Workloads, *a.found[ref])
	}
	return namespaces
}
