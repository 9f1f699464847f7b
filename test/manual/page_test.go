// Package manual runs the commands that the manual gives, and checks the output that it shows.
package manual

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
)

// A step is an sh block of a page, and the text block after it.
type step struct {
	commands string
	shown    excerpt
}

var fencedBlock = regexp.MustCompile("(?ms)^ *```(\\w*)\n(.*?)^ *```$")

// readSteps fails on any block that would go unchecked.
func readSteps(page string) ([]step, error) {
	blocks := fencedBlock.FindAllStringSubmatch(strings.ReplaceAll(page, "\r\n", "\n"), -1)
	if len(blocks) == 0 || 2*len(blocks) != strings.Count(page, "```") {
		return nil, fmt.Errorf("found %d blocks and %d fences", len(blocks), strings.Count(page, "```"))
	}
	var steps []step
	for ; len(blocks) > 0; blocks = blocks[2:] {
		if len(blocks) < 2 || blocks[0][1] != "sh" || blocks[1][1] != "text" {
			return nil, fmt.Errorf("want an sh block and then a text block with its output, at:\n%s", blocks[0][0])
		}
		steps = append(steps, step{blocks[0][2], excerpt(blocks[1][2])})
	}
	return steps, nil
}

// An excerpt's lines come in the output in the same order, with anything between them. Spacing and wrapping
// do not count, and "..." stands for any text.
type excerpt string

func (e excerpt) matches(output string) bool {
	var lines []string
	for line := range strings.Lines(string(e)) {
		if line = oneLine(line); line != "" {
			lines = append(lines, strings.ReplaceAll(regexp.QuoteMeta(line), `\.\.\.`, ".*"))
		}
	}
	return regexp.MustCompile(" " + strings.Join(lines, " (.* )?") + " ").MatchString(" " + oneLine(output) + " ")
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

func TestExcerpts(t *testing.T) {
	const output = "NAME   STATUS    AGE\nfirst  Pending   3s\nIt needs\n  11Gi more.\n"
	for shown, want := range map[excerpt]bool{
		"NAME STATUS\nfirst Pending ...": true,
		"NAME\n\nIt needs 11Gi more.":    true,
		"first Running ...":              false,
		"first\nNAME":                    false,
		"NAME AGE":                       false,
		"1Gi more.":                      false,
	} {
		if got := shown.matches(output); got != want {
			t.Errorf("%q matches: %t, want %t", shown, got, want)
		}
	}
}

func TestNoBlockGoesUnchecked(t *testing.T) {
	const commands, output = "```sh\ntrue\n```\n", "```text\nok\n```\n"
	for _, page := range []string{"", commands, output + commands, commands + commands + output, commands + output + "```sh title\ntrue\n```\n"} {
		if _, err := readSteps(page); err == nil {
			t.Errorf("accepted:\n%s", page)
		}
	}
}
