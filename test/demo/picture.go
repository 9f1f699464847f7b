package main

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"strings"
	"time"
)

// The picture brings its own background, and so reads the same on a light page and a dark one.
const (
	background = "#161b22"
	rule       = "#3d444d"
	bright     = "#f0f6fc"
	muted      = "#aab3bd"
	bad        = "#ff7b72"
	good       = "#56d364"
)

// Sizes in pixels.
const (
	pictureWidth = 840
	margin       = 20
	stockLeft    = 240
	headroomLeft = 560
	longestBar   = 110
	rowHeight    = 45
	lineHeight   = 17
)

// draw shows the failed and running pods of every scene, and quotes both sides on the hugepages.
func draw(results []result, span time.Duration) []byte {
	var body canvas
	body.text(margin, 32, bright, bold, fmt.Sprint("Pods on real kubelets, after ", span))
	body.text(stockLeft, 32, bad, bold, "Stock scheduler")
	body.text(headroomLeft, 32, good, bold, "Headroom")

	most := 1
	for _, r := range results {
		most = max(most, r.stock.rejected, r.headroom.rejected)
	}
	top := 44
	for _, r := range results {
		body.rect(margin, top, pictureWidth-2*margin, 1, rule)
		body.paragraph(margin, top+19, bright, 30, r.scene.title)
		body.counts(stockLeft, top+19, r.stock, r.headroom, r.scene.replicas, most)
		body.counts(headroomLeft, top+19, r.headroom, r.stock, r.scene.replicas, most)
		body.text(headroomLeft, top+19+lineHeight, muted, regular, r.scene.parts)
		top += rowHeight
		if r.scene.name == splitHugepages.name {
			top += lineHeight*max(body.quote(stockLeft, top+12, 44, r.stock), body.quote(headroomLeft, top+12, 38, r.headroom)) + 4
		}
	}
	body.rect(margin, top, pictureWidth-2*margin, 1, rule)
	body.text(margin, top+22, muted, regular, "From a run of make demo. The machines and containers are simulated.")

	var svg canvas
	height := top + 36
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" role="img" font-family="Helvetica, Arial, sans-serif" font-size="13">
<title>Failed and running pods under the stock scheduler and under Headroom</title>
<rect width="%[1]d" height="%[2]d" rx="8" fill="%s"/>
%s</svg>
`, pictureWidth, height, background, body.Bytes())
	return svg.Bytes()
}

type weight string

const (
	regular weight = "normal"
	bold    weight = "bold"
)

type canvas struct{ bytes.Buffer }

// counts draws how many pods run and how many failed. The longest bar stands for the most that failed anywhere.
func (c *canvas) counts(x, y int, o, other outcome, replicas, most int) {
	color := muted
	if o.running == replicas {
		color = good
	} else if o.running < other.running {
		color = bad
	}
	c.text(x, y, color, regular, fmt.Sprintf("%d of %d running", o.running, replicas))
	x += 100
	if o.rejected == 0 {
		c.text(x, y, muted, regular, "0 failed")
		return
	}
	length := max(2, longestBar*o.rejected/most)
	c.rect(x, y-12, length, 14, bad)
	c.text(x+length+6, y, bad, bold, fmt.Sprint(o.rejected, " failed"))
}

// quote draws the first sentence of the reason, and returns how many lines it took.
func (c *canvas) quote(x, y int, columns uint, o outcome) int {
	if first, _, more := strings.Cut(o.reason, ". "); more {
		o.reason = first + "."
	}
	return c.paragraph(x, y, bright, columns, o.explanation())
}

// paragraph returns how many lines the text took.
func (c *canvas) paragraph(x, y int, color string, columns uint, text string) int {
	lines := wrap(text, columns)
	for i, line := range lines {
		c.text(x, y+i*lineHeight, color, regular, line)
	}
	return len(lines)
}

func (c *canvas) text(x, y int, color string, w weight, text string) {
	fmt.Fprintf(c, `<text x="%d" y="%d" fill="%s" font-weight="%s">`, x, y, color, w)
	_ = xml.EscapeText(c, []byte(text)) // a buffer takes every write
	c.WriteString("</text>\n")
}

func (c *canvas) rect(x, y, width, height int, color string) {
	fmt.Fprintf(c, `<rect x="%d" y="%d" width="%d" height="%d" fill="%s"/>`+"\n", x, y, width, height, color)
}
