package main

import (
	"fmt"
	"go/ast"
	"regexp"
	"slices"
	"strings"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/model/refusal"
)

// table is a section of docs/reference.md, whose rows come from the source under dir.
type table struct {
	heading, preface, dir string
	columns               []string
	rows                  func(path string, node ast.Node) [][]string
}

var tables = []table{
	{"Plugin arguments", "These go under a profile's `pluginConfig`. An unknown key or a bad value stops the start.",
		"pkg/apis/config", []string{"Plugin", "Argument", "Meaning"}, arguments},
	{"Labels and annotations", "Headroom writes some of these itself.",
		"internal/base/names", []string{"Key", "Meaning"}, keys},
	{"Reasons", "Why a node is refused: the cause as metrics and JSON name it, and the words in a pod's message.",
		"internal/model/refusal", []string{"Cause", "Summary", "What would help"}, reasons},
	{"Doubts", "Why a NUMA verdict is unknown. The pod is then let through.",
		"internal/model/numa", []string{"Doubt", "When"}, doubts},
	{"Stages of a request for a node", "They appear in a held pod's Events and condition.",
		"internal/model/scaleup", []string{"Stage", "Meaning"}, stages},
	{"Descriptions of kinds", "The fields of the file for `--kinds`.",
		"internal/model/kinds", []string{"In", "Field", "Meaning"}, descriptions},
	{"Metrics", "The scheduler also serves every metric of kube-scheduler.",
		"internal", []string{"Metric", "Served by", "Type", "Labels", "Meaning"}, metrics},
}

func printTables() error {
	for _, table := range tables {
		var rows [][]string
		err := inspect(table.dir, func(path string, node ast.Node) { rows = append(rows, table.rows(path, node)...) })
		if err != nil {
			return err
		}
		if len(rows) == 0 {
			return fmt.Errorf("%s: found none in %s", table.heading, table.dir)
		}
		slices.SortStableFunc(rows, func(a, b []string) int { return strings.Compare(a[0], b[0]) })
		fmt.Printf("\n## %s\n\n%s\n", table.heading, table.preface)
		printRows(table.columns, rows)
	}
	return nil
}

func arguments(_ string, node ast.Node) [][]string {
	if spec, ok := node.(*ast.TypeSpec); ok {
		if plugin, isArgs := strings.CutSuffix(spec.Name.Name, "Args"); isArgs {
			return fieldRows(plugin, spec)
		}
	}
	return nil
}

// placesInKindsFile says where in the file each type is found.
var placesInKindsFile = map[string]string{"file": "(top level)", "Description": "`kinds[]`", "yielded": "`kinds[].pods[]`"}

func descriptions(_ string, node ast.Node) [][]string {
	if spec, ok := node.(*ast.TypeSpec); ok && placesInKindsFile[spec.Name.Name] != "" {
		return fieldRows(placesInKindsFile[spec.Name.Name], spec)
	}
	return nil
}

func fieldRows(owner string, spec *ast.TypeSpec) (rows [][]string) {
	for _, f := range fields(spec) {
		if f.key != "" {
			rows = append(rows, []string{owner, code(f.key), f.meaning})
		}
	}
	return rows
}

// keys finds the constants of the form Group + "/name".
func keys(_ string, node ast.Node) [][]string {
	spec, ok := node.(*ast.ValueSpec)
	if !ok || len(spec.Values) != 1 {
		return nil
	}
	sum, ok := spec.Values[0].(*ast.BinaryExpr)
	if !ok || fmt.Sprint(sum.X) != "Group" {
		return nil
	}
	return constantRow(spec, names.Group+literals(sum)[0])
}

func doubts(_ string, node ast.Node) [][]string {
	if spec, ok := node.(*ast.ValueSpec); ok && strings.HasPrefix(spec.Names[0].Name, "Doubt") {
		return constantRow(spec, literals(spec)[0])
	}
	return nil
}

func stages(_ string, node ast.Node) [][]string {
	if spec, ok := node.(*ast.ValueSpec); ok && fmt.Sprint(spec.Type) == "Stage" && len(spec.Values) == 1 {
		return constantRow(spec, literals(spec)[0])
	}
	return nil
}

func constantRow(spec *ast.ValueSpec, value string) [][]string {
	return [][]string{{code(value), meaningOf(spec, value)}}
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
	if dir := strings.Split(path, "/")[1]; dir == "agent" || dir == "guard" {
		program = dir
	}
	var labels []string
	for _, label := range text[2:] {
		labels = append(labels, code(label))
	}
	return [][]string{{code(text[0]), program, kind, strings.Join(labels, ", "), text[1]}}
}
