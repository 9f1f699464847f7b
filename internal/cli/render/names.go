package render

import (
	"strconv"
	"strings"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/words"
)

func (p *Page) names(names []string) string {
	if p.wide {
		return strings.Join(names, ", ")
	}
	return words.AFew(names)
}

func (p *Page) refs(refs []answer.Ref) string {
	var names []string
	for _, ref := range refs {
		names = append(names, ref.String())
	}
	return p.names(names)
}

func title(ref answer.Ref) string {
	if ref.Namespace == "" {
		return ref.String()
	}
	return ref.String() + " in " + ref.Namespace
}

func zoneList(ids []int) string {
	texts := make([]string, len(ids))
	for i, id := range ids {
		texts[i] = strconv.Itoa(id)
	}
	return strings.Join(texts, ",")
}

func orDash(text string) span {
	if text == "" {
		return span{"-", faint}
	}
	return span{text, plain}
}
