package render

import (
	"fmt"
	"slices"
	"strings"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/words"
)

// placementsShown is how many different placements are spelt out.
const placementsShown = 4

func (p *Page) fitPinning(a *answer.Pinning) {
	if a != nil && (a.Sought || a.Required) {
		p.pinning("  ", a)
	}
}

func (p *Page) whyPinning(all []answer.Pinning) {
	for i := range all {
		p.gap()
		if len(all) == 1 {
			p.pinning("", &all[i])
			continue
		}
		count, lead := podsIn(all[i].Placements), "Pod"
		if all[i].Outdated {
			lead = "Old pod"
		}
		p.prose(span{words.Agree(count, lead, lead+"s") + ": ", bold}, words.Some(all[i].Pods, count))
		p.pinning("  ", &all[i])
	}
}

func podsIn(placements []answer.PinnedPlacement) (count int) {
	for _, placement := range placements {
		count += placement.Count
	}
	return count
}

func (p *Page) pinning(indent string, a *answer.Pinning) {
	verdict := map[answer.PinningVerdict]span{
		answer.Pinned: {"yes", green}, answer.NotPinned: {"no", red}, answer.PartlyPinned: {"not everywhere", red}, answer.PinningUnknown: {unknown, yellow},
	}[a.Verdict]
	if a.Required && a.Verdict != answer.Pinned {
		verdict.text += ", which fails --require-pinned"
	}
	p.line(span{indent + "Pinned: ", bold}, verdict, span{". The QoS class is " + a.QoS + ".", plain})
	for _, o := range a.Obstacles {
		where := ""
		if o.Elsewhere {
			where = "The scheduler may also choose " + p.names(o.Nodes) + ": "
		} else if len(o.Nodes) > 0 {
			where = p.names(o.Nodes) + ": "
		}
		p.prose(span{indent + "  - ", plain}, where+o.Text)
	}
	for i, placement := range a.Placements {
		if i == placementsShown && !p.wide {
			p.prose(span{indent + "  ", plain}, fmt.Sprintf("-o wide shows %s.", words.Count(podsIn(a.Placements[i:]), "more pod")))
			break
		}
		heading := "Its containers:"
		if len(placement.Nodes) > 0 {
			heading = fmt.Sprintf("%s on %s:", words.Count(placement.Count, "pod"), p.names(placement.Nodes))
		}
		p.line(span{indent + "  " + heading, plain})
		for _, c := range placement.Containers {
			p.prose(span{indent + "    " + containerLabel(c, a.QoS) + ": ", plain}, grant(c))
		}
	}
}

// containerLabel reads like "log (sidecar, Guaranteed)".
func containerLabel(c answer.ContainerPinning, podQoS string) string {
	traits := c.QoS
	if c.QoS != podQoS {
		traits += " by itself"
	}
	if c.Role != "" {
		traits = c.Role + ", " + traits
	}
	return c.Name + " (" + traits + ")"
}

// grant reads like "4 exclusive CPUs in zone 0, with memory, hugepages-1Gi; example.com/nic in zone 1".
func grant(c answer.ContainerPinning) string {
	switch {
	case c.ExclusiveCPUs == nil:
		return "unknown"
	case *c.ExclusiveCPUs == 0:
		return "shared CPUs"
	}
	text, apart := words.Count(*c.ExclusiveCPUs, "exclusive CPU"), ""
	if c.PodPool {
		text = "the pod's pool of " + text
	}
	if len(c.Zones) == 0 {
		return text
	}
	text += " in " + zones(c.Zones, c.Inexact)
	var together []string
	for _, r := range c.Resources {
		if slices.Equal(r.Zones, c.Zones) {
			together = append(together, r.Name)
		} else {
			apart += "; " + r.Name + " in " + zones(r.Zones, c.Inexact)
		}
	}
	if len(together) > 0 {
		text += ", with its " + strings.Join(together, ", ")
	}
	return text + apart
}

func zones(ids []int, inexact bool) string {
	listed := strings.Fields(strings.Trim(fmt.Sprint(ids), "[]"))
	switch {
	case len(ids) == 0:
		return "no set zone"
	case len(ids) == 1 || inexact:
		return "zone " + strings.Join(listed, " or ")
	}
	return "zones " + strings.Join(listed, " and ")
}
