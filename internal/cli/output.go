package cli

import (
	"errors"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/render"
	"headroom.internal/headroom/internal/cli/source"
)

// format is the value of --output.
type format string

const (
	formatJSON format = "json"
	formatYAML format = "yaml"
	formatWide format = "wide"
)

func (f *format) String() string { return string(*f) }
func (f *format) Type() string   { return "string" }

func (f *format) Set(value string) error {
	switch *f = format(value); *f {
	case "", formatJSON, formatYAML, formatWide:
		return nil
	}
	return errors.New("use json, yaml or wide")
}

// show prints an answer, unless a read failed on the way to it.
func show[A interface{ Gaps() []answer.Gap }](p *plugin, c *source.Cluster, a A, text func(*render.Page, A)) error {
	switch {
	case c.Err() != nil:
		return c.Err()
	case p.output == formatJSON:
		return render.JSON(p.Out, a)
	case p.output == formatYAML:
		return render.YAML(p.Out, a)
	}
	page := render.NewPage(p.Out, p.output == formatWide)
	text(page, a)
	return page.Flush(a.Gaps())
}
