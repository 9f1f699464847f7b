// Command reference prints the tables of docs/reference.md. It reads the source, which is cheaper than linking a scheduler.
package main

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"log"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"headroom.internal/headroom/internal/model/refusal"
)

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	for _, table := range []struct {
		heading, preface, dir string
		columns               []string
		rows                  func(path string, node ast.Node) [][]string
	}{
		{"Plugin arguments", "These go under a profile's `pluginConfig`. An unknown key or a bad value stops the start.",
			"pkg/apis/config", []string{"Plugin", "Argument", "Meaning"}, arguments},
		{"Reasons", "Why a node is refused: the cause as metrics and JSON name it, and the words in a pod's message.",
			"internal/model/refusal", []string{"Cause", "Summary", "What would help"}, reasons},
		{"Metrics", "The scheduler also serves every metric of kube-scheduler.",
			"internal", []string{"Metric", "Served by", "Type", "Labels", "Meaning"}, metrics},
	} {
		var rows [][]string
		err := inspect(table.dir, func(path string, node ast.Node) { rows = append(rows, table.rows(path, node)...) })
		if err != nil {
			return err
		}
		if len(rows) == 0 {
			return fmt.Errorf("%s: found none in %s", table.heading, table.dir)
		}
		slices.SortStableFunc(rows, func(a, b []string) int { return strings.Compare(a[0], b[0]) })
		fmt.Printf("\n## %s\n\n%s\n\n", table.heading, table.preface)
		for _, row := range append([][]string{table.columns, slices.Repeat([]string{"---"}, len(table.columns))}, rows...) {
			fmt.Printf("| %s |\n", strings.Join(row, " | "))
		}
	}
	return nil
}

// inspect visits every syntax node of the product's code under dir.
func inspect(dir string, visit func(path string, node ast.Node)) error {
	return filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments)
		if err != nil {
			return err
		}
		for node := range ast.Preorder(file) {
			visit(filepath.ToSlash(path), node)
		}
		return nil
	})
}

func arguments(_ string, node ast.Node) (rows [][]string) {
	spec, ok := node.(*ast.TypeSpec)
	if !ok {
		return nil
	}
	plugin, isArgs := strings.CutSuffix(spec.Name.Name, "Args")
	structure, ok := spec.Type.(*ast.StructType)
	if !ok || !isArgs {
		return nil
	}
	var spellings []string
	for _, field := range structure.Fields.List {
		if key, _, _ := strings.Cut(reflect.StructTag(literals(field.Tag)[0]).Get("json"), ","); key != "" {
			spellings = append(spellings, field.Names[0].Name, code(key))
			rows = append(rows, []string{plugin, code(key), strings.Join(strings.Fields(field.Doc.Text()), " ")})
		}
	}
	for _, row := range rows {
		row[2] = strings.NewReplacer(spellings...).Replace(row[2])
	}
	return rows
}

func reasons(_ string, node ast.Node) [][]string {
	spec, ok := node.(*ast.ValueSpec)
	if !ok || fmt.Sprint(spec.Type) != "Cause" {
		return nil
	}
	r := refusal.Refusal{Cause: refusal.Cause(literals(spec.Values[0])[0])}
	return [][]string{{code(string(r.Cause)), r.Summary(), r.Remedy()}}
}

var metricType = regexp.MustCompile(`counter|gauge|histogram`)

// metrics finds the calls whose strings are a metric's name, its help and its labels.
func metrics(path string, node ast.Node) [][]string {
	call, ok := node.(*ast.CallExpr)
	if !ok {
		return nil
	}
	kind := metricType.FindString(strings.ToLower(fmt.Sprint(call.Fun)))
	text := literals(call)
	if kind == "" || len(text) < 2 || !strings.HasPrefix(text[0], "headroom_") {
		return nil
	}
	program := "scheduler"
	switch dir := strings.Split(path, "/")[1]; dir {
	case "agent", "guard":
		program = dir
	case "reports":
		program = "scheduler, guard"
	}
	var labels []string
	for _, label := range text[2:] {
		labels = append(labels, code(label))
	}
	return [][]string{{code(text[0]), program, kind, strings.Join(labels, ", "), text[1]}}
}

// literals are the strings in an expression, in order, with those that + joins joined.
func literals(expression ast.Node) (found []string) {
	ast.Inspect(expression, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.BinaryExpr:
			if parts := slices.Concat(literals(node.X), literals(node.Y)); len(parts) > 0 {
				found = append(found, strings.Join(parts, ""))
			}
			return false
		case *ast.BasicLit:
			if text, err := strconv.Unquote(node.Value); err == nil {
				found = append(found, text)
			}
		}
		return true
	})
	return found
}

func code(text string) string { return "`" + text + "`" }
