package doctor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	v1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apiversion "k8s.io/apimachinery/pkg/util/version"
	"k8s.io/utils/ptr"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/base/version"
	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/installed"
	"headroom.internal/headroom/internal/cli/source"
	"headroom.internal/headroom/internal/cli/words"
	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/model/nrt"
	"headroom.internal/headroom/internal/model/numa"
	"headroom.internal/headroom/internal/state/nodereports/ledger"
)

const (
	// The minor releases of the oldest kubelet that the agent reads, and of the first that serves the Pods API by default.
	oldestKubelet, firstWithPodsAPI = 34, 37
	// exporterTime is how long an exporter may take to count a new pod. Most write once a minute.
	exporterTime = 2 * time.Minute
)

var modelledKubelet = apiversion.MustParse(version.Kubernetes)

func kubeletMinor(node *v1.Node) uint {
	parsed, _ := apiversion.ParseGeneric(node.Status.NodeInfo.KubeletVersion) // Nil if it says nothing.
	return cmp.Or(parsed, modelledKubelet).Minor()
}

var reportStates = map[ledger.State]answer.ReportState{
	ledger.Absent: answer.ReportAbsent, ledger.Live: answer.ReportLive, ledger.Stale: answer.ReportStale, ledger.Malformed: answer.ReportMalformed,
}

func (e *examination) nodes(ctx context.Context, name, selector string) (known []answer.NodeKnowledge, ok bool) {
	nodes, ok := e.Nodes(ctx, name, selector)
	if ok && name != "" && len(nodes) == 0 {
		e.Fail(fmt.Errorf("there is no node %q", name))
	}
	slices.SortFunc(nodes, func(a, b *v1.Node) int { return cmp.Compare(a.Name, b.Name) })
	// Each of these is read only if some node needs it.
	vouchedAt := sync.OnceValue(func() map[string]time.Time { return e.agentRenewals(ctx) })
	behind := sync.OnceValue(func() map[string]bool { return e.exportersBehind(ctx, name, selector) })
	lacksPods := sync.OnceValue(func() bool { return e.agentLacksPods(ctx) })

	for _, node := range nodes {
		standing := e.Standing(ctx, node.Name)
		k := answer.NodeKnowledge{Name: node.Name, Knowledge: layer(standing),
			Facts: answer.Report{State: answer.ReportUnknown}, Topology: answer.Report{State: answer.ReportUnknown}}
		k.State, _ = source.State(node)
		if standing.FactsKnown {
			if k.Facts.State = reportStates[standing.Status.Facts]; k.Facts.State != answer.ReportAbsent {
				e.date(&k.Facts, vouchedAt()[node.Name])
			}
		}
		if standing.TopologyKnown {
			if k.Topology.State = reportStates[standing.Status.Topology]; standing.Knowledge.Topology != nil {
				e.date(&k.Topology, standing.Knowledge.Topology.Written())
			}
		}
		if k.Knowledge == answer.LayerTopology && behind()[node.Name] {
			k.Topology.State = answer.ReportStale
		}
		for _, problem := range e.problemsOf(node, k, standing, lacksPods) {
			k.Problems = append(k.Problems, problem.Cause)
			e.share(problem, node.Name)
		}
		known = append(known, k)
	}
	return known, ok
}

func layer(standing source.Standing) answer.Layer {
	switch {
	case standing.Knowledge.Facts != nil:
		return answer.LayerFacts
	case !standing.FactsKnown || !standing.TopologyKnown:
		return answer.LayerUnknown
	case standing.Knowledge.Topology != nil:
		return answer.LayerTopology
	}
	return answer.LayerAPI
}

func (e *examination) date(report *answer.Report, at time.Time) {
	if !at.IsZero() {
		report.At, report.Age = &metav1.Time{Time: at}, words.Span(at, e.Now)
	}
}

// share adds a node to the problem that others have too, so that a thousand nodes make one entry.
func (e *examination) share(problem answer.Problem, node string) {
	key := problemKey{problem.Cause, problem.Summary, problem.BlindTo}
	i, found := e.byCause[key]
	if !found {
		i, e.problems = len(e.problems), append(e.problems, problem)
		e.byCause[key] = i
	}
	e.problems[i].Nodes = append(e.problems[i].Nodes, node)
}

func (e *examination) problemsOf(node *v1.Node, k answer.NodeKnowledge, standing source.Standing, agentLacksPods func() bool) (problems []answer.Problem) {
	steps := func(text string) []answer.Step { return []answer.Step{{Text: text}} }
	if admission.Exempt(node) {
		return []answer.Problem{{
			Cause: answer.ProblemExempt, Summary: "The node's label turns Headroom's own checks off.", BlindTo: "everything that the stock scheduler is blind to.",
			Steps: []answer.Step{{Text: "Remove the label.", Command: e.Kubectl("", "label", "node", node.Name, names.ExemptNodeLabel+"-")}},
		}}
	}
	blindTo := blindWithAPI
	if k.Knowledge == answer.LayerTopology {
		blindTo = blindWithTopology
	}
	switch k.Facts.State {
	case answer.ReportMalformed:
		problems = append(problems, answer.Problem{
			Cause: answer.ProblemMalformedFacts, Fault: true, Part: string(installed.Agent), Summary: "The node's facts cannot be used.", BlindTo: blindTo,
			Steps: []answer.Step{{Text: fmt.Sprintf("On %s: %v. Delete them for the agent to write anew.", node.Name, standing.FactsError),
				Command: e.Kubectl("", "delete", "nodefacts", node.Name)}},
		})
	case answer.ReportAbsent, answer.ReportStale:
		problem := e.whyNoFacts(node, k.Facts.State)
		problem.BlindTo = blindTo
		problems = append(problems, problem)
	default:
	}
	// An exporter's report matters only where there are no facts.
	if k.Knowledge == answer.LayerAPI && k.Topology.State == answer.ReportMalformed {
		problems = append(problems, answer.Problem{Cause: answer.ProblemMalformedTopology, Fault: true, Summary: "The exporter's NodeResourceTopology cannot be used.",
			Steps: steps(fmt.Sprintf("On %s: %v. Restart the exporter, or install the agent.", node.Name, standing.TopologyError))})
	}
	if k.Topology.State == answer.ReportStale {
		problems = append(problems, answer.Problem{Cause: answer.ProblemExporterBehind, Fault: true, Summary: "The exporter's report does not count the node's newer pods.",
			BlindTo: "the zones that those pods took.", Steps: steps("Restart the exporter. If it has been removed, delete its NodeResourceTopology objects.")})
	}
	if zones := admission.NewNode(node, nil, standing.Knowledge).Zones(); zones != nil && zones.Doubt() != "" {
		problems = append(problems, zonesUnknown(zones.Doubt()))
	}
	switch minor := kubeletMinor(node); {
	case minor > modelledKubelet.Minor():
		problems = append(problems, answer.Problem{Cause: answer.ProblemNewerKubelet, BlindTo: "whatever that release has added to admission.", Steps: steps("Upgrade Headroom."),
			Summary: fmt.Sprintf("The kubelet is newer than 1.%d, the last whose rules this plugin knows.", modelledKubelet.Minor())})
	case minor < firstWithPodsAPI && k.Knowledge == answer.LayerFacts && agentLacksPods():
		problems = append(problems, answer.Problem{Cause: answer.ProblemNoPodsAPI, Summary: "By default this kubelet serves no Pods API, and the agent may not read its /pods.",
			BlindTo: "static pods that have no mirror, and hugepages that the host has taken.",
			Steps: []answer.Step{{Text: fmt.Sprintf("Upgrade the kubelet to 1.%d, or set the chart's agent.kubeletsWithoutPodsAPI=true.", firstWithPodsAPI),
				Risk: "With that value, any agent's token can read the pod specs of every node."}}})
	}
	return problems
}

func zonesUnknown(doubt string) answer.Problem {
	problem := answer.Problem{Cause: answer.ProblemZonesUnknown, BlindTo: "NUMA alignment. The scheduler learns of it from rejections."}
	summary, step := "The node's zones cannot be modelled ("+doubt+").", "Upgrade Headroom."
	switch doubt {
	case numa.DoubtZones, numa.DoubtSize:
		summary = "The node has more NUMA zones, CPUs, hugepage sizes or groups of devices than the model holds."
		step = "If the firmware splits each socket into several zones, have it make fewer."
	case numa.DoubtOption:
		summary, step = "The kubelet has a policy or an option that the model does not know.", "Upgrade Headroom, or drop that option. The node's NodeFacts lists them."
	case numa.DoubtContradiction, numa.DoubtOutdated:
		problem.Fault = true
		summary = "The exporter's report does not add up to the node, or is out of date, and so is not trusted."
		step = "Restart the exporter, or install the agent. If the exporter has been removed, delete its NodeResourceTopology objects."
	}
	problem.Summary, problem.Steps = summary, []answer.Step{{Text: step}}
	return problem
}

func (e *examination) agentRenewals(ctx context.Context) map[string]time.Time {
	renewed := map[string]time.Time{}
	read := source.Read{Resource: "leases", Namespace: v1.NamespaceNodeLease, Effect: "the age of facts is unknown"}
	source.Each(ctx, e.Cluster, read, e.CoordinationV1().Leases(read.Namespace).List, metav1.ListOptions{LabelSelector: names.AgentLeaseLabel + "=true"},
		func(lease *coordinationv1.Lease) {
			renewed[ptr.Deref(lease.Spec.HolderIdentity, "")] = ptr.Deref(lease.Spec.RenewTime, metav1.MicroTime{}).Time
		})
	return renewed
}

// exportersBehind finds the reports that miss a pod, although nothing has changed on their node for a while.
func (e *examination) exportersBehind(ctx context.Context, name, selector string) map[string]bool {
	behind := map[string]bool{}
	census := e.Census(ctx, source.Query{Name: name, Selector: selector, Zones: true})
	recent := func(at time.Time) bool { return e.Now.Sub(at) < exporterTime }
	newlyStarted := func(pod *v1.Pod) bool { return pod.Status.StartTime == nil || recent(pod.Status.StartTime.Time) }
	for _, node := range census.Nodes {
		if report := node.Knowledge.Topology; census.PodsKnown && report != nil && node.Knowledge.Facts == nil {
			_, lag := report.Compare(node.Kept)
			behind[node.Name] = lag == nrt.MissesArrivals && !recent(report.Written()) && !slices.ContainsFunc(node.Kept, newlyStarted)
		}
	}
	return behind
}

// agentLacksPods tells whether the agent's role is known not to grant nodes/pods.
func (e *examination) agentLacksPods(ctx context.Context) bool {
	read := source.Read{Resource: "clusterroles", Effect: "what the agent sees of older kubelets is unknown"}
	role, _ := source.Get(ctx, e.Cluster, read, e.RbacV1().ClusterRoles().Get, "headroom-agent")
	return role != nil && !slices.ContainsFunc(role.Rules, func(rule rbacv1.PolicyRule) bool { return slices.Contains(rule.Resources, "nodes/pods") })
}
