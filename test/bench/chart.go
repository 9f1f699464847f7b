package main

import (
	"bytes"
	"fmt"
)

// The chart has no background, and its colours are midtones that stand out against both white and black.
const ink = "#767d86"

var colours = map[scheduler]string{stock: "#9aa1a9", headroom: "#2f81f7"}

// chart draws a panel for each figure, with a pair of bars for each scenario.
func chart(results []result) []byte {
	const (
		labels, panel, longestBar = 190, 220, 120
		top, row, bar             = 58, 42, 14
	)
	width, height := labels+panel*len(figures), top+row*len(results)
	svg := &bytes.Buffer{}
	text := func(x, y int, weight, content string) {
		fmt.Fprintf(svg, "<text x=\"%d\" y=\"%d\" font-weight=%q>%s</text>\n", x, y, weight, content)
	}
	rectangle := func(x, y, length int, s scheduler) {
		fmt.Fprintf(svg, "<rect x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\" rx=\"2\" fill=%q/>\n", x, y, length, bar, colours[s])
	}

	fmt.Fprintf(svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" role="img"`+
		` font-family="system-ui, sans-serif" font-size="12" fill=%q>`+"\n", width, height, ink)
	svg.WriteString("<title>Headroom's scheduler and the stock scheduler on the same backlog</title>\n")
	for i, s := range []scheduler{stock, headroom} {
		rectangle(labels+70*i, 4, bar, s)
		text(labels+70*i+bar+6, 15, "normal", string(s))
	}
	for i, r := range results {
		text(4, top+row*i+bar+5, "normal", r.String())
	}
	for column, f := range figures {
		left, most := labels+panel*column, 0.0
		text(left, top-12, "bold", f.title)
		for _, r := range results {
			most = max(most, r.median(stock, f), r.median(headroom, f))
		}
		for i, r := range results {
			for j, s := range []scheduler{stock, headroom} {
				y, length := top+row*i+(bar+2)*j, int(longestBar*r.median(s, f)/most)
				rectangle(left, y, length, s)
				text(left+length+5, y+bar-3, "normal", r.text(s, f))
			}
		}
	}
	svg.WriteString("</svg>\n")
	return svg.Bytes()
}
