package render

import (
	"fmt"
	"strings"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/words"
)

// concernsShown keeps the overview to a screen or two.
const concernsShown = 15

// Overview prints the totals, then what needs attention.
func (p *Page) Overview(a answer.Overview) {
	if a.Nodes != nil {
		p.totals(a)
	}
	p.gap()
	if len(a.Attention) == 0 {
		if len(a.Missing) > 0 {
			p.line(span{"Nothing that you can see needs attention.", plain})
		} else {
			p.line(span{"Nothing needs attention.", green})
		}
		return
	}
	p.line(span{"Needs attention:", bold})
	for i, concern := range a.Attention {
		if i == concernsShown && !p.wide {
			p.line(span{fmt.Sprintf("  and %d more, which -o wide shows", len(a.Attention)-i), plain})
			break
		}
		p.prose(span{"  - ", red}, title(concern.Object)+": "+concern.Summary)
		p.line(span{"      ", plain}, span{concern.Command, cyan})
	}
}

func (p *Page) totals(a answer.Overview) {
	total := 0
	var states []string
	for _, state := range []answer.NodeState{answer.NodeReady, answer.NodeNotReady, answer.NodeLost} {
		if n := a.Nodes[state]; n > 0 {
			total += n
			states = append(states, fmt.Sprintf("%d %s", n, state))
		}
	}
	heading := words.Count(total, "node")
	if total > 0 {
		heading += ": " + strings.Join(states, ", ")
	}
	if a.Nodes[answer.NodeReady] < total {
		heading += ". Only Ready nodes are counted below"
	}
	p.line(span{heading + ".", plain})
	if len(a.Totals) > 0 {
		p.gap()
		p.table("", append([]row{resourceHeader()}, p.resourceRows(a.Totals, nil)...))
	}
}
