package main

import (
	"encoding/xml"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestPictureShowsWhatWasMeasuredAsText(t *testing.T) {
	const markup = `</text><script>&"`
	svg := draw([]result{{
		scene:    splitHugepages,
		stock:    outcome{rejected: 75, running: 1, place: "Here", reason: markup + "\x1b"},
		headroom: outcome{running: 2, place: "There", reason: "First sentence. Second sentence."},
	}}, 20*time.Second)

	var picture struct {
		Texts []string `xml:"text"`
	}
	if err := xml.Unmarshal(svg, &picture); err != nil {
		t.Fatalf("%v in:\n%s", err, svg)
	}
	for _, want := range []string{"1 of 3 running", "75 failed", "2 of 3 running", "0 failed", "Here: " + markup + "\uFFFD", "There: First sentence."} {
		if !slices.Contains(picture.Texts, want) {
			t.Errorf("%q is not among the texts:\n%s", want, strings.Join(picture.Texts, "\n"))
		}
	}
}
