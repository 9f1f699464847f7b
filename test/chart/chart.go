// Package chart draws the bar charts of the docs.
package chart

import (
	"bytes"
	"fmt"
	"html"
)

// The chart has no background, and its colours are midtones that stand out against both white and black.
const (
	ink = "#767d86"

	// Grey, Sand and Blue are for series.
	Grey = "#9aa1a9"
	Sand = "#c69026"
	Blue = "#2f81f7"
)

// Series is what one colour stands for.
type Series struct{ Name, Colour string }

// Chart has a panel for each figure, and in it a bar for each row and series.
type Chart struct {
	Title        string
	Panels, Rows []string
	Series       []Series
	// Bar gives a bar's value, and the text beside it.
	Bar func(panel, row, series int) (float64, string)
}

// SVG draws the chart.
func (c Chart) SVG() []byte {
	const (
		labels, panel, longestBar = 230, 220, 120
		top, bar, legend          = 58, 14, 130
	)
	row := (bar+2)*len(c.Series) + 10
	width, height := labels+max(panel*len(c.Panels), legend*len(c.Series)), top+row*len(c.Rows)
	svg := &bytes.Buffer{}
	text := func(x, y int, weight, content string) {
		fmt.Fprintf(svg, "<text x=\"%d\" y=\"%d\" font-weight=%q>%s</text>\n", x, y, weight, html.EscapeString(content))
	}
	rectangle := func(x, y, length int, s Series) {
		fmt.Fprintf(svg, "<rect x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\" rx=\"2\" fill=%q/>\n", x, y, length, bar, s.Colour)
	}

	fmt.Fprintf(svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" role="img"`+
		` font-family="system-ui, sans-serif" font-size="12" fill=%q>`+"\n<title>%s</title>\n", width, height, ink, html.EscapeString(c.Title))
	for i, s := range c.Series {
		rectangle(labels+legend*i, 4, bar, s)
		text(labels+legend*i+bar+6, 15, "normal", s.Name)
	}
	for r, name := range c.Rows {
		text(4, top+row*r+row/2-2, "normal", name)
	}
	for p, title := range c.Panels {
		left, most := labels+panel*p, 0.0
		text(left, top-12, "bold", title)
		for r := range c.Rows {
			for i := range c.Series {
				value, _ := c.Bar(p, r, i)
				most = max(most, value)
			}
		}
		for r := range c.Rows {
			for i, s := range c.Series {
				value, label := c.Bar(p, r, i)
				y, length := top+row*r+(bar+2)*i, int(longestBar*value/most)
				rectangle(left, y, length, s)
				text(left+length+5, y+bar-3, "normal", label)
			}
		}
	}
	svg.WriteString("</svg>\n")
	return svg.Bytes()
}
