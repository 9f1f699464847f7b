package render

import (
	"fmt"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/words"
)

// Fit prints each workload's verdict, where its replicas go and what stops the next one.
func (p *Page) Fit(a answer.Fit) {
	for _, w := range a.Workloads {
		p.gap()
		p.workloadFit(w)
	}
	if len(a.Unexamined) > 0 {
		p.gap()
	}
	for _, u := range a.Unexamined {
		p.prose(span{"Not judged: ", yellow}, fmt.Sprintf("%s, as %s.", u.Object, u.Reason))
	}
	if a.Growth != nil {
		p.gap()
		p.prose(span{"To add: ", bold}, growth(a.Growth))
	}
	if len(a.Skipped) > 0 {
		var skipped []string
		for _, ref := range a.Skipped {
			skipped = append(skipped, ref.String())
		}
		p.gap()
		p.prose(span{"Skipped: ", faint}, p.names(skipped))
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
