// Package doctor checks Headroom's own parts, and what they know of each node.
package doctor

import (
	"context"
	"slices"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/installed"
	"headroom.internal/headroom/internal/cli/source"
)

// examination is one run of the doctor.
type examination struct {
	*source.Cluster
	programs map[installed.Component]*program
	problems []answer.Problem
	// byCause finds the problem that other nodes have too.
	byCause map[problemKey]int
}

type problemKey struct {
	cause            answer.ProblemCause
	summary, blindTo string
}

// Examine checks the parts, and the node of a name or the nodes of a selector. With neither it checks all nodes.
func Examine(ctx context.Context, c *source.Cluster, name, selector string) answer.Doctor {
	e := &examination{Cluster: c, programs: findPrograms(ctx, c), byCause: map[problemKey]int{}}
	nodes, nodesKnown := e.nodes(ctx, name, selector)
	parts := []answer.Part{e.scheduler(ctx), e.agent(ctx, nodes, nodesKnown), e.guard(ctx)}

	verdict := answer.Healthy
	if !nodesKnown || slices.ContainsFunc(parts, func(p answer.Part) bool { return p.State == answer.HealthUnknown }) {
		verdict = answer.HealthUnknown
	}
	if slices.ContainsFunc(e.problems, func(p answer.Problem) bool { return p.Fault }) {
		verdict = answer.Unhealthy
	}
	slices.SortStableFunc(e.problems, func(a, b answer.Problem) int { return rank(a) - rank(b) })
	return answer.Doctor{Header: c.Header("Doctor"), Verdict: verdict, Parts: parts, Nodes: nodes, Problems: e.problems}
}

// rank puts faults first, and a part's before those of nodes, which it may explain.
func rank(p answer.Problem) (rank int) {
	if !p.Fault {
		rank = 2
	}
	return rank + min(len(p.Nodes), 1)
}

// fault records one of a part.
func (e *examination) fault(part installed.Component, cause answer.ProblemCause, summary string, steps ...answer.Step) {
	e.problems = append(e.problems, answer.Problem{Cause: cause, Fault: true, Part: string(part), Summary: summary, Steps: steps})
}

// part is in the given state, unless it has been found at fault.
func (e *examination) part(component installed.Component, state answer.Health, summary string) answer.Part {
	if slices.ContainsFunc(e.problems, func(p answer.Problem) bool { return p.Fault && p.Part == string(component) }) {
		state = answer.Unhealthy
	}
	return answer.Part{Name: string(component), State: state, Summary: summary, Images: e.programs[component].images}
}

var reapply = answer.Step{Text: "Apply Headroom's manifests again, or run helm upgrade."}
