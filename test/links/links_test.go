// Package links checks that every link in the Markdown, and every mention of a page in other files, leads somewhere.
package links

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

var (
	codeBlock   = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	link        = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	mention     = regexp.MustCompile(`(?:^|[^\w/])(docs/[\w/-]+\.md(?:#[\w-]+)?)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.+)$`)
	punctuation = regexp.MustCompile(`[^\w -]`)
	sourceFile  = regexp.MustCompile(`(\.(go|sh|mk|yaml|json|tpl|txt)|Makefile)$`)
)

func TestNoLinkIsBroken(t *testing.T) {
	for _, problem := range brokenLinks(t, os.DirFS("../..")) {
		t.Error(problem)
	}
}

func TestBrokenLinksAreFound(t *testing.T) {
	got := brokenLinks(t, fstest.MapFS{
		"README.md":  {Data: []byte("[a](docs/a.md#its-name) [b](docs/b.md) [c](docs/a.md#comment) [d](https://example.com)")},
		"docs/a.md":  {Data: []byte("## It's `name`\n[up](../README.md) [here](#gone)\n```sh\n# comment\n[x](y)\n```\n")},
		"rules.yaml": {Data: []byte("runbook: docs/a.md#alert")},
	})
	want := []string{"README.md: docs/b.md", "README.md: docs/a.md#comment", "docs/a.md: #gone", "rules.yaml: docs/a.md#alert"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func brokenLinks(t *testing.T, tree fs.FS) (broken []string) {
	t.Helper()
	err := fs.WalkDir(tree, ".", func(file string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() {
			if slices.Contains([]string{".git", "bin", "dist", "test/links"}, file) {
				return fs.SkipDir
			}
			return nil
		}
		pattern, base := mention, "."
		if path.Ext(file) == ".md" {
			pattern, base = link, path.Dir(file)
		} else if !sourceFile.MatchString(file) {
			return nil
		}
		text, err := prose(tree, file)
		for _, match := range pattern.FindAllStringSubmatch(text, -1) {
			target, anchor, _ := strings.Cut(match[1], "#")
			page := file
			if target != "" {
				page = path.Join(base, target)
			}
			if !strings.Contains(target, "://") && !exists(tree, page, anchor) {
				broken = append(broken, file+": "+match[1])
			}
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return broken
}

// prose is a file without its fenced code.
func prose(tree fs.FS, file string) (string, error) {
	text, err := fs.ReadFile(tree, file)
	return codeBlock.ReplaceAllString(string(text), ""), err
}

// exists derives anchors from headings as GitHub does.
func exists(tree fs.FS, page, anchor string) bool {
	if anchor == "" {
		_, err := fs.Stat(tree, page)
		return err == nil
	}
	text, err := prose(tree, page)
	return err == nil && slices.ContainsFunc(heading.FindAllStringSubmatch(text, -1), func(match []string) bool {
		return strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-") == anchor
	})
}
