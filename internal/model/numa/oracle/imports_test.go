package oracle

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"
)

const (
	root     = "../../../.."
	managers = "k8s.io/kubernetes/pkg/kubelet/cm"
)

// Code that the product imports could not be its own oracle, and the managers read the gates of the whole process.
func TestOnlyTheOracleImportsTheManagers(t *testing.T) {
	own := 0
	for _, top := range []string{"cmd", "internal", "pkg"} {
		check(fs.WalkDir(os.DirFS(root), top, func(name string, _ fs.DirEntry, err error) error {
			if err != nil || path.Ext(name) != ".go" {
				return err
			}
			isTest := strings.HasSuffix(name, "_test.go")
			for _, spec := range must(parser.ParseFile(token.NewFileSet(), filepath.Join(root, name), nil, parser.ImportsOnly)).Imports {
				switch imported := strings.Trim(spec.Path.Value, `"`); {
				case imported != managers && !strings.HasPrefix(imported, managers+"/"):
				case isTest && path.Dir(name) == "internal/model/numa/oracle":
					own++
				case isTest && (path.Base(imported) == "state" || path.Base(imported) == "checkpoint"):
					// These are file formats, which the agent's tests write.
				default:
					t.Errorf("%s imports %s", name, imported)
				}
			}
			return nil
		}))
	}
	if own == 0 {
		t.Error("not even the oracle's own imports were found")
	}
}
