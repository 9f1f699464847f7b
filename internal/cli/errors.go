package cli

import (
	"fmt"
	"io"
	"strings"

	utilerrors "k8s.io/apimachinery/pkg/util/errors"

	"headroom.internal/headroom/internal/cli/render"
	"headroom.internal/headroom/internal/cli/words"
)

// A bad manifest can hold any number of mistakes, and an error may quote a value of any length.
const (
	errorsShown = 20
	// errorEnd is how many bytes are kept at each end of a long error: the start names the field, and the end the rule.
	errorEnd = 400
)

// printErrors gives each of the first few errors one line.
func printErrors(w io.Writer, err error) {
	errs := []error{err}
	if several, ok := err.(utilerrors.Aggregate); ok { //nolint:errorlint // A wrapped one would lose its prefix.
		errs = utilerrors.Flatten(several).Errors()
	}
	for _, err := range errs[:min(len(errs), errorsShown)] {
		text := strings.Join(strings.Fields(err.Error()), " ")
		if len(text) > 2*errorEnd {
			text = strings.ToValidUTF8(text[:errorEnd]+" ... "+text[len(text)-errorEnd:], "")
		}
		fmt.Fprintln(w, "error:", render.Safe(text))
	}
	if left := len(errs) - errorsShown; left > 0 {
		fmt.Fprintln(w, "error: and", words.Count(left, "more mistake"))
	}
}
