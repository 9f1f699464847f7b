package render

import (
	"fmt"
	"slices"
	"strings"

	"headroom.internal/headroom/internal/cli/answer"
)

// holders prints a column for each resource that some pod of the node requests.
func (p *Page) holders(node answer.Node) {
	if len(node.Pods) == 0 {
		return
	}
	zoned := slices.ContainsFunc(node.Pods, func(pod answer.Holder) bool { return len(pod.Zones) > 0 })
	held := slices.DeleteFunc(slices.Clone(node.Resources), func(r answer.Resource) bool {
		return !slices.ContainsFunc(node.Pods, func(pod answer.Holder) bool { return p.holding(pod, r) != "" })
	})
	line := func(pod answer.Holder, zones []int) row {
		r := cells(pod.Namespace, pod.Name)
		if zoned {
			r = append(r, orDash(zoneList(zones)))
		}
		for _, column := range held {
			r = append(r, orDash(p.holding(pod, column)))
		}
		return r
	}
	header := cells("NAMESPACE", "POD")
	if zoned {
		header = append(header, span{"ZONE", plain})
	}
	for _, r := range held {
		header = append(header, span{strings.ToUpper(r.Name), plain})
	}
	rows := []row{header.in(bold)}
	for _, pod := range node.Pods {
		if len(pod.Zones) == 1 && allInZone(pod) && !p.wide {
			rows = append(rows, append(line(pod, pod.Zones[0].IDs), holderStatus(pod)))
			continue
		}
		rows = append(rows, append(line(pod, nil), holderStatus(pod)))
		for _, share := range pod.Zones {
			rows = append(rows, line(answer.Holder{Name: "  pinned", Requests: share.Holds}, share.IDs))
		}
	}
	p.gap()
	p.line(span{"Pods on " + node.Name + ":", plain})
	p.table("  ", rows)
}

// allInZone tells whether the pod's first share has the whole request of each resource in it, so that one row says it all.
func allInZone(pod answer.Holder) bool {
	for name, quantity := range pod.Zones[0].Holds {
		if !quantity.Equal(pod.Requests[name]) {
			return false
		}
	}
	return true
}

func holderStatus(pod answer.Holder) span {
	switch {
	case pod.Hidden:
		return span{"static, hidden from the API", yellow}
	case pod.Terminating:
		return span{"terminating", yellow}
	}
	return span{}
}

func (p *Page) holding(pod answer.Holder, r answer.Resource) string {
	if count := pod.Devices[r.Name]; r.DRA && count > 0 {
		return fmt.Sprint(count)
	}
	if quantity := pod.Requests[r.Name]; !r.DRA && !quantity.IsZero() {
		return p.amount(r.Name, &quantity)
	}
	return ""
}
