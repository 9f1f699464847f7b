package render

import (
	"fmt"
	"maps"
	"slices"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/words"
)

// Fit prints what would be refused, and then each workload's verdict, where its replicas go and what stops the next one.
func (p *Page) Fit(a answer.Fit) {
	for _, r := range a.Refused {
		subject := title(r.Object)
		if r.Pods {
			subject = "the pods of " + subject
		}
		p.prose(span{"Refused: ", red}, subject+": "+r.Reason)
	}
	for _, w := range a.Workloads {
		p.gap()
		p.workloadFit(w)
	}
	if len(a.Unexamined)+len(a.AddedNodes)+len(a.Notes) > 0 {
		p.gap()
	}
	for _, note := range a.Notes {
		p.prose(span{"Note: ", yellow}, note)
	}
	for _, node := range a.AddedNodes {
		text := fmt.Sprintf("node/%s, with the pods of %s.", node.Name, words.Count(len(node.DaemonSets), "DaemonSet"))
		if len(node.Unplaced) > 0 {
			text += " It has no room for that of " + p.refs(node.Unplaced) + "."
		}
		p.prose(span{"Added: ", bold}, text)
	}
	for _, u := range a.Unexamined {
		p.prose(span{"Not judged: ", yellow}, fmt.Sprintf("%s, as %s.", u.Object, u.Reason))
	}
	if a.Growth != nil {
		p.gap()
		p.prose(span{"To add: ", bold}, growth(a.Growth))
	}
	if len(a.Skipped)+len(a.DryRun.Skipped) > 0 {
		p.gap()
	}
	if len(a.Skipped) > 0 {
		p.prose(span{"Skipped: ", faint}, p.refs(a.Skipped))
	}
	byReason := map[string][]answer.Ref{}
	for _, u := range a.DryRun.Skipped {
		byReason[u.Reason] = append(byReason[u.Reason], u.Object)
	}
	for _, reason := range slices.Sorted(maps.Keys(byReason)) {
		p.prose(span{"No dry run: ", yellow}, fmt.Sprintf("%s, as %s. Webhooks and admission policies may still refuse.", p.refs(byReason[reason]), reason))
	}
}

func growth(g *answer.Growth) string {
	switch {
	case g.Nodes == nil:
		return fmt.Sprintf("no number of nodes like %s was found to do for %s", g.Like, g.Obstacle)
	case *g.Nodes == 0:
		return "no node is lacking."
	}
	return fmt.Sprintf("%s like %s.", words.Count(*g.Nodes, "more node"), g.Like)
}
