package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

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

// field is a field of a struct as users write or read it.
type field struct {
	key, meaning string
	kind         ast.Expr
}

// fields are those of a struct that have a JSON key. An embedded struct has an empty one.
func fields(spec *ast.TypeSpec) (found []field) {
	structure, ok := spec.Type.(*ast.StructType)
	if !ok {
		return nil
	}
	spellings := map[string]string{}
	for _, f := range structure.Fields.List {
		if f.Tag == nil {
			continue
		}
		key, _, _ := strings.Cut(reflect.StructTag(literals(f.Tag)[0]).Get("json"), ",")
		if key == "-" {
			continue
		}
		if len(f.Names) > 0 {
			spellings[f.Names[0].Name] = key
		}
		found = append(found, field{key: key, meaning: f.Doc.Text(), kind: f.Type})
	}
	for i := range found {
		found[i].meaning = respell(found[i].meaning, spellings)
	}
	return found
}

var word = regexp.MustCompile(`\w+`)

// respell puts a comment on one line, with the spellings that users know in place of Go's names.
func respell(comment string, spellings map[string]string) string {
	return word.ReplaceAllStringFunc(strings.Join(strings.Fields(comment), " "), func(name string) string {
		if spelling, ok := spellings[name]; ok {
			return code(spelling)
		}
		return name
	})
}

// meaningOf is the comment above or beside a constant that has the given value.
func meaningOf(spec *ast.ValueSpec, value string) string {
	return respell(spec.Doc.Text()+spec.Comment.Text(), map[string]string{spec.Names[0].Name: value})
}
