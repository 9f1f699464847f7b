// Package words has the small pieces of English and shell that the plugin's answers share.
package words

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"
)

// Count is a number with its noun: "1 pod", "2 pods".
func Count(n int, noun string) string {
	return fmt.Sprintf("%d %s", n, Agree(n, noun, noun+"s"))
}

// Agree picks the form that goes with a number.
func Agree(n int, one, many string) string {
	if n == 1 {
		return one
	}
	return many
}

// Some lists the first of a total of names, and counts the rest.
func Some(first []string, total int) string {
	listed := strings.Join(first, ", ")
	if total > len(first) {
		return fmt.Sprintf("%s and %d more", listed, total-len(first))
	}
	return listed
}

// Few is how many names a sentence gives.
const Few = 3

// AFew lists the first few names, and counts the rest.
func AFew(names []string) string { return Some(names[:min(len(names), Few)], len(names)) }

// Span is the time between two moments, as kubectl prints an age. Clocks may disagree, so it is never negative.
// A missing timestamp is Go's zero time or, from a container runtime, the start of 1970.
func Span(from, to time.Time) string {
	if from.Unix() <= 0 || to.Unix() <= 0 {
		return "an unknown time"
	}
	return duration.HumanDuration(max(0, to.Sub(from)))
}

var plainName = regexp.MustCompile(`^\w[\w@+:.-]{0,252}$`)

// PlainName tells whether a name means only itself in a URL, in a shell and in kubectl's TYPE/NAME.
func PlainName(name string) bool { return plainName.MatchString(name) }

var bareWord = regexp.MustCompile(`^[\w@%+:,./-][\w@%+=:,./-]*$`)

// Command joins arguments so that a POSIX shell reads each back as it is.
func Command(args ...string) string {
	quoted := make([]string, len(args))
	for i, arg := range args {
		if quoted[i] = arg; !bareWord.MatchString(arg) {
			quoted[i] = "'" + strings.ReplaceAll(arg, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}
