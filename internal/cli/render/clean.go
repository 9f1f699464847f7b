package render

import (
	"fmt"
	"io"
	"strconv"
	"strings"

	"k8s.io/cli-runtime/pkg/printers"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/words"
)

// Clean prints the rejected pods, and what became of them.
func (p *Page) Clean(a answer.Clean) {
	if len(a.Groups) == 0 {
		p.line(span{"Found no pods that a kubelet rejected.", plain})
		return
	}
	header := cells("NAMESPACE", "OWNER", "REASON", "PODS", "ACTION")
	if p.wide {
		header = append(header, span{"NAMES", plain})
	}
	rows := []row{header.in(bold)}
	deletable := 0
	for _, group := range a.Groups {
		owner, action := "<none>", "delete"
		if group.Owner != nil {
			owner = group.Owner.String()
		}
		if group.Kept != "" {
			action = "keep: " + group.Kept
		} else {
			deletable += len(group.Pods)
		}
		r := cells(group.Namespace, owner, group.Reason, strconv.Itoa(len(group.Pods)), action)
		if p.wide {
			r = append(r, span{strings.Join(group.Pods, ","), plain})
		}
		rows = append(rows, r)
	}
	p.table("", rows)
	p.gap()
	switch {
	case !a.DryRun:
		p.line(span{"Deleted " + words.Count(a.Deleted, "pod") + ".", plain})
	case deletable > 0:
		p.line(span{"Nothing was deleted. Add --yes to delete " + words.Count(deletable, "pod") + ".", plain})
	default:
		p.line(span{"All of these are kept.", plain})
	}
}

// Progress reports deletions: in place on a terminal, and otherwise with a line for every hundred.
func Progress(out io.Writer) func(done, total int) {
	terminal := printers.IsTerminal(out)
	return func(done, total int) {
		switch {
		case terminal && done < total:
			fmt.Fprintf(out, "Deleting: %d of %d\r", done, total)
		case done == total || done%100 == 0:
			fmt.Fprintf(out, "Deleting: %d of %d\n", done, total)
		}
	}
}
