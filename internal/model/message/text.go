package message

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// quoteLimit bounds a kubelet's message, which can carry whatever a device plugin said.
const quoteLimit = 240

// RemedyLead opens the sentence that says what to do.
const RemedyLead = "What would help: "

// Sentences are whole sentences, the most useful first.
type Sentences []string

// Within joins as many sentences as fit in limit bytes, and always the first.
// The scheduler uses its message as a format string, so the result has no percent sign.
func (s Sentences) Within(limit int) string {
	var text strings.Builder
	for i, sentence := range s {
		sentence = strings.ReplaceAll(sentence, "%", " percent")
		if i > 0 {
			if text.Len()+1+len(sentence) > limit {
				break
			}
			text.WriteByte(' ')
		}
		text.WriteString(sentence)
	}
	return text.String()
}

// advise makes a sentence of a finding and its remedy. A finding may start with a node's name, which keeps its case.
func advise(finding string, help Help) string {
	for _, verb := range []string{"needs ", "asks ", "sets ", "names ", "may ", "does "} {
		if strings.HasPrefix(finding, verb) {
			finding = "The pod " + finding
		}
	}
	return finding + ". " + help.sentence()
}

// quote keeps foreign text on one line, printable and short.
func quote(text string) string {
	text = strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return ' '
		}
		return r
	}, text)
	if len(text) > quoteLimit {
		cut := quoteLimit
		for !utf8.RuneStart(text[cut]) {
			cut--
		}
		text = text[:cut] + "..."
	}
	return `"` + text + `"`
}

// list reads "a, b and c".
func list(items []string) string {
	if len(items) < 2 {
		return strings.Join(items, "")
	}
	return strings.Join(items[:len(items)-1], ", ") + " and " + items[len(items)-1]
}
