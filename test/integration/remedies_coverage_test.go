package integration

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/model/message"
	"headroom.internal/headroom/internal/model/refusal"
)

// remedyID stands for a next step, or for a sentence that starts with "What would help".
type remedyID string

func idOf[T answer.Remedy | message.Help | refusal.Cause](remedy T) remedyID {
	return remedyID(fmt.Sprintf("%T %s", remedy, string(remedy)))
}

// unfollowable says, of each remedy that has no case, why no test can follow it.
var unfollowable = map[remedyID]string{
	idOf(answer.Inspect):          "It changes nothing. Every case runs the ones that it meets, and checks that they only read.",
	idOf(answer.AskAboutNode):     "It is a question for a person.",
	idOf(message.DetachVolumes):   "The embedded cluster has no CSI driver, so no volume is ever attached.",
	idOf(message.UseOneScheduler): "It is printed only after a pod has lost several races between two schedulers, whose outcome no test controls.",
	idOf(refusal.Shutdown):        "A kubelet learns of a shutdown from systemd, which the embedded cluster lacks.",
	idOf(refusal.Restart):         "It is a wait that time ends, so a busy machine may not get to ask in time. The scheduler's tests see such waits end.",
	idOf(refusal.InFlight):        "It is a wait that time ends, so a busy machine may not get to ask in time. The scheduler's tests see such waits end.",
}

func TestEveryRemedyHasACaseOrAReason(t *testing.T) {
	declared := slices.Concat(constantsOf(t, "cli/answer", "Remedy"), constantsOf(t, "model/message", "Help"), constantsOf(t, "model/refusal", "Cause"))
	var covered []remedyID
	for _, c := range remedyCases() {
		covered = append(covered, c.covers...)
	}
	for _, id := range declared {
		if hasCase, hasReason := slices.Contains(covered, id), unfollowable[id] != ""; hasCase == hasReason {
			t.Errorf("%s: has a case: %v; has a reason: %v. Give it one of the two", id, hasCase, hasReason)
		}
	}
	for id := range unfollowable {
		covered = append(covered, id)
	}
	for _, id := range covered {
		if !slices.Contains(declared, id) {
			t.Errorf("%s is not a declared constant", id)
		}
	}
}

// The types leave a few ways to give advice that no constant stands for.
func TestNoRemedyIsGivenWithoutAnIdentity(t *testing.T) {
	for _, dir := range []string{"cli/diagnose", "model/message"} {
		inspectSource(t, dir, func(node ast.Node, where token.Position) {
			anonymous := false
			switch n := node.(type) {
			case *ast.CompositeLit:
				list, isList := n.Type.(*ast.ArrayType)
				anonymous = nameOf(n.Type) == "Advice" || isList && nameOf(list.Elt) == "Advice" && slices.ContainsFunc(n.Elts, is[*ast.CompositeLit])
			case *ast.CallExpr:
				name := nameOf(n.Fun)
				anonymous = name == "Remedy" && len(n.Args) == 1 ||
					(name == "advise" || name == "Help") && is[*ast.BasicLit](n.Args[len(n.Args)-1]) || name == "edit" && is[*ast.BasicLit](n.Args[1])
			case *ast.BasicLit:
				anonymous = strings.Contains(n.Value, message.RemedyLead) && n.Value != strconv.Quote(message.RemedyLead)
			}
			if anonymous {
				t.Errorf("%s: give this advice through a constant of answer.Remedy or message.Help", where)
			}
		})
	}
}

func is[T ast.Expr](e ast.Expr) bool {
	_, ok := e.(T)
	return ok
}

func nameOf(e ast.Expr) string {
	switch e := e.(type) {
	case *ast.Ident:
		return e.Name
	case *ast.SelectorExpr:
		return e.Sel.Name
	}
	return ""
}

// constantsOf reads the source, so that there is no second list to keep up.
func constantsOf(t *testing.T, dir, typeName string) (ids []remedyID) {
	inspectSource(t, dir, func(node ast.Node, _ token.Position) {
		if spec, ok := node.(*ast.ValueSpec); ok && nameOf(spec.Type) == typeName {
			for _, value := range spec.Values {
				text, err := strconv.Unquote(value.(*ast.BasicLit).Value)
				if err != nil {
					t.Fatal(err)
				}
				ids = append(ids, remedyID(filepath.Base(dir)+"."+typeName+" "+text))
			}
		}
	})
	return ids
}

func inspectSource(t *testing.T, dir string, visit func(ast.Node, token.Position)) {
	paths, _ := filepath.Glob(filepath.Join("..", "..", "internal", dir, "*.go"))
	if len(paths) == 0 {
		t.Fatalf("internal/%s has no source", dir)
	}
	for _, path := range slices.DeleteFunc(paths, func(path string) bool { return strings.HasSuffix(path, "_test.go") }) {
		files := token.NewFileSet()
		file, err := parser.ParseFile(files, path, nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		for node := range ast.Preorder(file) {
			visit(node, files.Position(node.Pos()))
		}
	}
}
