package render

import (
	"fmt"
	"slices"
	"strings"

	"headroom.internal/headroom/internal/cli/answer"
)

func (p *Page) promises(promises []answer.Promise) {
	if len(promises) == 0 {
		return
	}
	p.gap()
	p.line(span{"What the quotas promise, and what the Ready nodes have:", bold})
	rows := []row{cells("RESOURCE", "NAMESPACES", "PROMISED", "ALLOCATABLE", "PROMISED/ALLOCATABLE", "UNUSED", "FREE").in(bold)}
	var short []string
	for _, a := range promises {
		name := a.Resource
		rows = append(rows, slices.Concat(cells(name, fmt.Sprint(a.Namespaces), p.amount(name, &a.Promised), p.amount(name, a.Allocatable)),
			row{bar(&a.Promised, a.Allocatable)}, cells(p.amount(name, &a.Unused), p.amount(name, a.Free))))
		if a.Short != nil && !a.Short.IsZero() {
			short = append(short, p.amount(name, a.Short)+" "+name)
		}
	}
	p.table("", rows)
	if len(short) > 0 {
		p.prose(span{"Overcommitted: ", yellow}, "if every namespace used its quota, the nodes would lack "+strings.Join(short, ", ")+".")
	}
}
