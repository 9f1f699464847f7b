package render

import (
	"fmt"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/words"
)

// Snapshot prints what was saved.
func (p *Page) Snapshot(a answer.Snapshot) {
	p.line(span{fmt.Sprintf("Saved %s to %s.", words.Count(a.Objects, "object"), a.File), plain})
}
