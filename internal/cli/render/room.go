package render

import (
	"fmt"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/words"
)

// room prints the pods to move for a held one.
func (p *Page) room(room *answer.Room) {
	p.line(span{fmt.Sprintf("  It would run on %s after %s:", place(room.Place), words.Count(len(room.Moves), "move")), bold})
	rows := []row{cells("NAMESPACE", "POD", "OWNER", "FROM", "TO").in(bold)}
	for _, move := range room.Moves {
		rows = append(rows, cells(move.Pod.Namespace, move.Pod.Name, ownerName(move.Owner), place(move.From), place(move.To)))
	}
	p.table("    ", rows)
}

func place(at answer.Place) string {
	if len(at.Zones) == 0 {
		return at.Node
	}
	return fmt.Sprintf("%s (%s %s)", at.Node, words.Agree(len(at.Zones), "zone", "zones"), zoneList(at.Zones))
}

func ownerName(owner *answer.Ref) string {
	if owner == nil {
		return "-"
	}
	return owner.String()
}
