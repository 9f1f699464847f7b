package render

import (
	"fmt"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/words"
)

// Why prints the verdict, then the cause, evidence and next steps of each finding.
func (p *Page) Why(a answer.Why) {
	verdict := span{"healthy", green}
	if !a.Healthy {
		verdict = span{"not healthy", red}
	}
	single := a.Subject.Group == "" && a.Subject.Kind == "Pod"
	tally := fmt.Sprintf(": %d of %s ready or finished.", a.HealthyPods, words.Count(a.Pods, "pod"))
	switch {
	case single:
		tally = "."
	case a.Pods == 0:
		tally = ": it has no pods."
	}
	p.line(span{title(a.Subject), bold}, span{" is ", plain}, verdict, span{tally, plain})

	for _, finding := range a.Findings {
		p.gap()
		lead := span{string(finding.Cause) + ": ", red}
		if finding.Past {
			lead = span{string(finding.Cause) + " (past): ", yellow}
		}
		p.prose(lead, finding.Summary)
		if !single && len(finding.Examples) > 0 {
			p.prose(span{"  " + words.Agree(finding.Count, "Pod", "Pods") + ": ", bold}, words.Some(finding.Examples, finding.Count))
		}
		if finding.Room != nil {
			p.room(finding.Room)
		}
		if o := finding.Obstacles; o != nil && len(o.Groups)+len(o.Open) > 0 {
			p.line(span{"  Node by node:", bold})
			p.nodeGroups("    - ", o)
		}
		if len(finding.Evidence) > 0 {
			p.line(span{"  Evidence:", bold})
		}
		for _, evidence := range finding.Evidence {
			p.prose(span{"    - ", plain}, evidence)
		}
		if finding.Stuck != nil && len(finding.Stuck.Blocks) > 0 {
			p.line(span{"  It blocks:", bold})
			for _, blocked := range finding.Stuck.Blocks {
				p.prose(span{"    - ", plain}, blocked)
			}
		}
		if len(finding.Next) > 0 {
			p.line(span{"  Next:", bold})
			p.steps("    ", finding.Next)
		}
	}
}

func (p *Page) nodeGroups(lead string, o *answer.Obstacles) {
	for _, group := range o.Groups {
		p.prose(span{lead, plain}, p.names(group.Nodes)+": "+group.Reason)
	}
	if len(o.Open) > 0 {
		p.prose(span{lead, plain}, p.names(o.Open)+": would take it")
	}
}
