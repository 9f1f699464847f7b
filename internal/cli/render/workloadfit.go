package render

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/words"
	"headroom.internal/headroom/internal/model/rollout"
)

// nodesShown is how many nodes a placement names.
const nodesShown = 8

func (p *Page) workloadFit(w answer.WorkloadFit) {
	verdict := map[answer.Verdict]span{
		answer.Fits: {"fits", green}, answer.DoesNotFit: {"does not fit", red}, answer.CannotTell: {"may or may not fit", yellow},
	}[w.Verdict]
	tally := "."
	if w.Fit != nil {
		replica := "replica"
		if w.Change == answer.Update {
			replica = "updated replica"
		}
		tally = fmt.Sprintf(": %d of %s would run", *w.Fit, words.Count(w.Wanted, replica))
		if w.Placed > 0 {
			tally += fmt.Sprintf(", %d placed already", w.Placed)
		}
		tally += "."
	}
	subject := title(w.Workload)
	if w.Part != "" {
		subject += " (" + w.Part + ")"
	}
	p.line(span{subject, bold}, span{" ", plain}, verdict, span{tally, plain})
	switch {
	case w.ByGuard && w.Verdict == answer.DoesNotFit:
		p.prose(span{"  Nodes: ", red}, "the guard finds no place for at least one replica. Someone who may list nodes can see why.")
	case w.ByGuard:
		p.prose(span{"  Nodes: ", bold}, "the guard finds a place for every replica")
	}

	if len(w.Nodes) > 0 {
		p.prose(span{"  Where: ", bold}, p.placement(w.Nodes))
	}
	switch {
	case w.Quota == nil:
		p.prose(span{"  Quota: ", bold}, unknown)
	case w.Quota.Outcome == rollout.Finishes:
		p.prose(span{"  Quota: ", bold}, "not in the way")
	default:
		p.prose(span{"  Quota: ", red}, w.Quota.Summary)
	}
	if r := w.Rollout; r != nil && r.Outcome != rollout.Finishes {
		p.prose(span{"  Room:  ", red}, r.Summary+": "+strings.Join(r.Causes, "; "))
	}
	switch {
	case w.Spare == nil:
	case *w.Spare == answer.SpareLimit:
		p.prose(span{"  Spare: ", bold}, fmt.Sprintf("room for at least %d more", *w.Spare))
	case *w.Spare == 0:
		p.prose(span{"  Spare: ", bold}, "no room for more")
	default:
		p.prose(span{"  Spare: ", bold}, fmt.Sprintf("room for %d more", *w.Spare))
	}
	p.fitPinning(w.Pinning)
	for _, note := range w.Notes {
		p.prose(span{"  Note:  ", yellow}, note)
	}

	if len(w.QuotaStops) > 0 || w.Obstacles != nil {
		p.line(span{"  What stops the next one:", bold})
	}
	for _, stop := range w.QuotaStops {
		p.prose(span{"    - ", plain}, stop)
	}
	if w.Obstacles != nil {
		p.nodeGroups("    - ", w.Obstacles)
		if w.Obstacles.Explanation != "" {
			p.prose(span{"    ", plain}, w.Obstacles.Explanation)
		}
	}
}

// placement names the fullest nodes first.
func (p *Page) placement(counts map[string]int) string {
	nodes := slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b)) })
	var parts []string
	for i, node := range nodes {
		if i == nodesShown && !p.wide {
			parts = append(parts, "the rest on "+words.Count(len(nodes)-i, "more node"))
			break
		}
		parts = append(parts, fmt.Sprintf("%d on %s", counts[node], node))
	}
	return strings.Join(parts, ", ")
}
