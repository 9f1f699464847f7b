// Package render prints answers. Everything that it writes passes through Safe first.
package render

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"
	"k8s.io/cli-runtime/pkg/printers"

	"headroom.internal/headroom/internal/cli/answer"
)

// Safe spells out the characters with which text from a cluster or a file could steer a terminal.
func Safe(text string) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, steers) {
		return text
	}
	var safe strings.Builder
	for _, r := range text {
		if steers(r) {
			safe.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.String()
}

func steers(r rune) bool {
	return unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// style is an SGR parameter.
type style string

const (
	plain  style = ""
	bold   style = "1"
	faint  style = "2"
	red    style = "31"
	green  style = "32"
	yellow style = "33"
	cyan   style = "36"
)

// span is text in one style.
type span struct {
	text  string
	style style
}

// Prose is hard to read when wider than this, and pointless to wrap when narrower.
const maxProseWidth, minProseWidth = 110, 40

// Page collects the text of one answer.
type Page struct {
	out  io.Writer
	text strings.Builder
	// wide shows exact amounts and every name.
	wide   bool
	colour bool
	// width is zero when lines are not wrapped, so that grep finds whole sentences.
	width int
}

// NewPage starts a page that Flush writes to out, with colour and wrapped prose if that is a terminal.
func NewPage(out io.Writer, wide bool) *Page {
	p := &Page{out: out, wide: wide, colour: printers.AllowsColorOutput(out)}
	if file, ok := out.(*os.File); ok {
		if width, _, err := term.GetSize(int(file.Fd())); err == nil && width >= minProseWidth {
			p.width = min(width, maxProseWidth)
		}
	}
	return p
}

// Flush ends the page with what could not be read, and writes it.
func (p *Page) Flush(missing []answer.Gap) error {
	failed := func(gap answer.Gap) bool { return gap.Error != "" }
	p.gaps("This answer is partial. You are not allowed to read:", slices.DeleteFunc(slices.Clone(missing), failed))
	p.gaps("This answer is partial. The API server failed to give:", slices.DeleteFunc(slices.Clone(missing), func(gap answer.Gap) bool { return !failed(gap) }))
	_, err := io.WriteString(p.out, p.text.String())
	return err
}

func (p *Page) gaps(heading string, gaps []answer.Gap) {
	if len(gaps) > 0 {
		p.gap()
		p.line(span{heading, yellow})
	}
	for _, gap := range gaps {
		where, why := "across the cluster", ""
		if gap.Namespace != "" {
			where = "in " + gap.Namespace
		}
		if gap.Error != "" {
			why = " (" + gap.Error + ")"
		}
		p.prose(span{"  - ", plain}, fmt.Sprintf("%s %s, so %s%s", gap.Resource, where, gap.Effect, why))
	}
}

func (p *Page) write(s span) {
	if p.colour && s.style != plain && s.text != "" {
		fmt.Fprintf(&p.text, "\x1b[%sm%s\x1b[0m", s.style, Safe(s.text))
	} else {
		p.text.WriteString(Safe(s.text))
	}
}

func (p *Page) line(spans ...span) {
	for _, s := range spans {
		p.write(s)
	}
	p.text.WriteByte('\n')
}

// gap leaves an empty line, except at the top.
func (p *Page) gap() {
	if p.text.Len() > 0 {
		p.line()
	}
}

// prose writes text after a lead, and indents its further lines to match.
func (p *Page) prose(lead span, text string) {
	indent := columns(lead.text)
	p.write(lead)
	column := indent
	for i, word := range strings.Fields(text) {
		switch {
		case i == 0:
		case p.width > 0 && column+1+columns(word) > p.width:
			p.text.WriteString("\n" + strings.Repeat(" ", indent))
			column = indent
		default:
			p.text.WriteByte(' ')
			column++
		}
		p.write(span{word, plain})
		column += columns(word)
	}
	p.line()
}

// steps lists what to do. A command is never wrapped, so that it can be copied.
func (p *Page) steps(indent string, steps []answer.Step) {
	for _, step := range steps {
		p.prose(span{indent + "- ", plain}, step.Text)
		if step.Risk != "" {
			p.prose(span{indent + "  Risk: ", yellow}, step.Risk)
		}
		if step.Command != "" {
			p.line(span{indent + "    ", plain}, span{step.Command, cyan})
		}
	}
}

func columns(text string) int { return utf8.RuneCountInString(Safe(text)) }

// row is one line of a table.
type row []span

func cells(texts ...string) row {
	r := make(row, len(texts))
	for i, text := range texts {
		r[i].text = text
	}
	return r
}

func (r row) in(s style) row {
	for i := range r {
		r[i].style = s
	}
	return r
}

// table aligns rows as kubectl does. Unlike text/tabwriter, it gives colour codes no width.
func (p *Page) table(indent string, rows []row) {
	widths := map[int]int{}
	for _, r := range rows {
		for i, cell := range r {
			widths[i] = max(widths[i], columns(cell.text))
		}
	}
	for _, r := range rows {
		padding := len(indent)
		for i, cell := range r {
			if cell.text != "" {
				p.text.WriteString(strings.Repeat(" ", padding))
				p.write(cell)
				padding = 0
			}
			if widths[i] > 0 {
				padding += widths[i] - columns(cell.text) + 3
			}
		}
		p.line()
	}
}
