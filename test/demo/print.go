package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/mitchellh/go-wordwrap"
)

// Together with the margins these make 100 columns.
const (
	labelWidth  = 13
	columnWidth = 39
)

func printScene(w io.Writer, number int, r result) {
	s, stock, headroom := r.scene, r.stock, r.headroom
	fmt.Fprintf(w, "\n%d. %s\n", number, s.title)
	for _, line := range wrap(s.story, labelWidth+2*columnWidth) {
		fmt.Fprintf(w, "   %s\n", line)
	}
	fmt.Fprintln(w)
	printRow(w, "", "Stock scheduler", "Headroom, "+s.parts)
	printRow(w, "", strings.Repeat("-", columnWidth), strings.Repeat("-", columnWidth))
	printRow(w, "Failed pods", fmt.Sprint(stock.rejected), fmt.Sprint(headroom.rejected))
	printRow(w, "Running pods", fmt.Sprint(stock.running, " of ", s.replicas), fmt.Sprint(headroom.running, " of ", s.replicas))
	printRow(w, "Reason given", stock.explanation(), headroom.explanation())
}

func printRow(w io.Writer, label, left, right string) {
	lefts, rights := wrap(left, columnWidth), wrap(right, columnWidth)
	for i := range max(len(lefts), len(rights)) {
		line := fmt.Sprintf("   %-*s   %-*s   %s", labelWidth, at([]string{label}, i), columnWidth, at(lefts, i), at(rights, i))
		fmt.Fprintln(w, strings.TrimRight(line, " "))
	}
}

func wrap(text string, width uint) []string {
	return strings.Split(wordwrap.WrapString(text, width), "\n")
}

func at(lines []string, i int) string {
	if i < len(lines) {
		return lines[i]
	}
	return ""
}
