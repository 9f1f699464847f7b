package main

import (
	"fmt"
	"go/ast"
	"maps"
	"slices"
	"strings"
)

const answersDir = "internal/cli/answer"

// schema is the types of the plugin's answers, by name.
type schema struct {
	types    map[string]*ast.TypeSpec
	comments map[string]string
	// values are the rows for the constants of each named string type.
	values map[string][][]string
}

func printAnswers() error {
	s := schema{types: map[string]*ast.TypeSpec{}, comments: map[string]string{}, values: map[string][][]string{}}
	if err := inspect(answersDir, s.add); err != nil {
		return err
	}
	if len(s.types) == 0 {
		return fmt.Errorf("found no types in %s", answersDir)
	}
	names := slices.Sorted(maps.Keys(s.types))
	var answers []string
	for _, name := range names {
		if slices.ContainsFunc(fields(s.types[name]), func(f field) bool { return fmt.Sprint(f.kind) == "Header" }) {
			answers = append(answers, s.describe(s.types[name].Name))
		}
	}
	fmt.Printf("\n## JSON and YAML\n\nThe answers are %s.\n", strings.Join(answers, ", "))
	for _, name := range names {
		s.print(name)
	}
	return nil
}

func (s schema) add(_ string, node ast.Node) {
	declaration, ok := node.(*ast.GenDecl)
	if !ok {
		return
	}
	for _, spec := range declaration.Specs {
		switch spec := spec.(type) {
		case *ast.TypeSpec:
			if spec.Name.IsExported() && spec.TypeParams == nil {
				s.types[spec.Name.Name], s.comments[spec.Name.Name] = spec, respell(declaration.Doc.Text(), nil)
			}
		case *ast.ValueSpec:
			if text := literals(spec); spec.Type != nil && len(text) == 1 {
				name := fmt.Sprint(spec.Type)
				s.values[name] = append(s.values[name], constantRow(spec, text[0])...)
			}
		}
	}
}

func (s schema) print(name string) {
	fmt.Printf("\n### %s\n\n%s\n", name, s.comments[name])
	var rows [][]string
	for _, f := range fields(s.types[name]) {
		key := code(f.key)
		if f.key == "" {
			key = "All fields of"
		}
		rows = append(rows, []string{key, s.describe(f.kind), f.meaning})
	}
	if len(rows) > 0 {
		printRows([]string{"Field", "Type", "Meaning"}, rows)
	}
	if values := s.values[name]; len(values) > 0 {
		printRows([]string{"Value", "Meaning"}, values)
	}
}

// describe names a type as it appears in JSON.
func (s schema) describe(kind ast.Expr) string {
	switch kind := kind.(type) {
	case *ast.StarExpr:
		return s.describe(kind.X)
	case *ast.ArrayType:
		return "list of " + s.describe(kind.Elt)
	case *ast.IndexExpr: // List is the one generic type.
		return "list of " + s.describe(kind.Index)
	case *ast.MapType:
		return "map of " + s.describe(kind.Value)
	case *ast.SelectorExpr:
		if name := kind.Sel.Name; name == "Quantity" || name == "Time" {
			return strings.ToLower(name)
		}
		return "string" // Answers borrow only named string types from other packages.
	}
	name := fmt.Sprint(kind)
	if s.types[name] != nil {
		return fmt.Sprintf("[%s](#%s)", name, strings.ToLower(name))
	}
	return name
}
