package render

import (
	"fmt"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/words"
)

// Uninstall prints what depends on Headroom, or else its parts and what became of them.
func (p *Page) Uninstall(a answer.Uninstall) {
	if len(a.Dependents) > 0 {
		p.dependents(a)
		return
	}
	if len(a.Parts) == 0 && a.AgentLeases == 0 {
		p.line(span{"Found nothing of Headroom to remove.", plain})
		return
	}
	rows := []row{cells("NAMESPACE", "OBJECT").in(bold)}
	for _, part := range a.Parts {
		rows = append(rows, cells(part.Namespace, part.String()))
	}
	p.table("", rows)
	p.gap()
	what := words.Count(len(a.Parts), "object")
	if a.AgentLeases > 0 {
		what += " and the Leases of " + words.Count(a.AgentLeases, "agent")
	}
	if a.DryRun {
		p.line(span{"Nothing depends on Headroom, and nothing was changed. Add --yes to remove " + what + ".", plain})
	} else {
		p.line(span{"Removed " + what + ".", green})
	}
	p.steps("", a.Steps)
}

func (p *Page) dependents(a answer.Uninstall) {
	for _, d := range a.Dependents {
		p.prose(span{title(d.Object) + ": ", bold}, d.Summary)
		p.steps("  ", d.Steps)
		p.gap()
	}
	if a.Removed > 0 {
		p.prose(span{"Stopped: ", red}, fmt.Sprintf("these appeared after %s had been removed. The scheduler is untouched. "+
			"Take the steps in order, and run this again.", words.Count(a.Removed, "object")))
	} else {
		p.prose(span{"Stopped: ", red}, "these still depend on Headroom, so nothing was changed. Take the steps in order, and run this again.")
	}
}
