package render

import (
	"fmt"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/words"
)

// Why prints the verdict and then, for each finding, the cause and what to do. The details follow those.
func (p *Page) Why(a answer.Why) {
	verdict := span{"healthy", green}
	if !a.Healthy {
		verdict = span{"not healthy", red}
	}
	single := a.Subject.Group == "" && a.Subject.Kind == "Pod"
	// Rejected pods pile up beside their replacements, so they are no measure of how many are wanted.
	rejected := 0
	for _, finding := range a.Findings {
		if finding.Rejection != nil {
			rejected += finding.Count
		}
	}
	tally := fmt.Sprintf(": %d of %s ready or finished.", a.HealthyPods, words.Count(a.Pods, "pod"))
	switch {
	case single:
		tally = "."
	case a.Pods == 0:
		tally = ": it has no pods."
	case rejected == a.Pods:
		tally = ": it has only " + words.Count(rejected, "rejected pod") + "."
	case rejected > 0:
		tally = fmt.Sprintf(": %d of %s ready or finished, besides %d rejected.", a.HealthyPods, words.Count(a.Pods-rejected, "pod"), rejected)
	case !a.Healthy && a.HealthyPods == a.Pods:
		tally = fmt.Sprintf(", though its %s ready or finished.", words.Agree(a.Pods, "one pod is", fmt.Sprint(a.Pods, " pods are")))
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
		if len(finding.Next) > 0 {
			p.line(span{"  Next:", bold})
			for _, advice := range finding.Next {
				p.steps("    ", []answer.Step{advice.Step})
			}
		}
		if o := finding.Obstacles; o != nil && len(o.Groups)+len(o.Open) > 0 {
			p.line(span{"  Node by node:", bold})
			p.nodeGroups("    - ", o)
		}
		p.bullets("  Evidence:", finding.Evidence)
		if finding.Stuck != nil {
			p.bullets("  It blocks:", finding.Stuck.Blocks)
		}
	}
	p.whyPinning(a.Pinning)
}

func (p *Page) bullets(heading string, items []string) {
	if len(items) > 0 {
		p.line(span{heading, bold})
	}
	for _, item := range items {
		p.prose(span{"    - ", plain}, item)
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
