package render

import (
	"fmt"
	"strconv"
	"strings"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/words"
)

// mostNodeRows is how many nodes get a row each. More are counted, unless the output is wide.
const mostNodeRows = 30

var healthStyles = map[answer.Health]style{answer.Healthy: green, answer.Unhealthy: red, answer.HealthUnknown: yellow}

// Doctor prints the parts, what is known of the nodes, and the problems.
func (p *Page) Doctor(a answer.Doctor) {
	rows := []row{cells("PART", "STATE", "DETAILS").in(bold)}
	if p.wide {
		rows[0] = append(rows[0], span{"IMAGES", bold})
	}
	for _, part := range a.Parts {
		r := row{{part.Name, plain}, {string(part.State), healthStyles[part.State]}, {part.Summary, plain}}
		if p.wide {
			r = append(r, span{strings.Join(part.Images, ","), plain})
		}
		rows = append(rows, r)
	}
	p.table("", rows)
	if len(a.Nodes) > 0 {
		p.gap()
		p.nodeKnowledge(a.Nodes)
	}
	for _, problem := range a.Problems {
		p.gap()
		p.problem(problem)
	}
}

func (p *Page) nodeKnowledge(nodes []answer.NodeKnowledge) {
	rows := []row{cells("NODE", "KNOWLEDGE", "FACTS", "TOPOLOGY", "PROBLEMS").in(bold)}
	each := p.wide || len(nodes) <= mostNodeRows
	report := func(r answer.Report) string {
		if each && r.Age != "" {
			return fmt.Sprintf("%s (%s ago)", r.State, r.Age)
		}
		return string(r.State)
	}
	rowOf, counts := map[string]int{}, map[int]int{}
	for _, node := range nodes {
		var causes []string
		for _, cause := range node.Problems {
			causes = append(causes, string(cause))
		}
		r := cells(node.Name, string(node.Knowledge), report(node.Facts), report(node.Topology), strings.Join(causes, ","))
		if each {
			rows = append(rows, r)
			continue
		}
		alike := fmt.Sprint(r[1:])
		if rowOf[alike] == 0 {
			rowOf[alike], rows = len(rows), append(rows, r)
		}
		counts[rowOf[alike]]++
	}
	for i, count := range counts {
		if count > 1 {
			rows[i][0].text += " and " + strconv.Itoa(count-1) + " more"
		}
	}
	p.table("", rows)
}

func (p *Page) problem(problem answer.Problem) {
	lead := span{"Note", yellow}
	if problem.Fault {
		lead = span{"Fault", red}
	}
	subject := problem.Part
	if len(problem.Nodes) > 0 {
		subject = words.AFew(problem.Nodes)
	}
	p.line(lead, span{" " + string(problem.Cause), bold}, span{": " + subject, plain})
	p.prose(span{"  ", plain}, problem.Summary)
	if problem.BlindTo != "" {
		p.prose(span{"  Blind to: ", faint}, problem.BlindTo)
	}
	p.steps("  ", problem.Steps)
}
