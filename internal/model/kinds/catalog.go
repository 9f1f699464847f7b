// Package kinds reads the pods that a custom resource asks for. What it knows of each kind is a description in YAML,
// so that a user can add one without compiling. The reference of the format is generated from
// the comments on file, Description and yielded.
package kinds

import (
	"bufio"
	"bytes"
	"cmp"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"
)

// MaxFileBytes is far more than any file of descriptions needs.
const MaxFileBytes = 1 << 20

// file is what a user writes. It is also a valid file of values for the Helm chart.
type file struct {
	// Kinds are the descriptions. Each replaces a built-in one of the same kind.
	Kinds []*Description `json:"kinds"`
	// Podless are the groups, or single kinds as Kind.group, that have no bearing on whether pods fit.
	Podless []string `json:"podless"`
}

// Description says which pods the objects of one kind ask for. Any string of the form ${...} within Let, Unknown and
// Pods is an expression in CEL.
type Description struct {
	// Group, Kind, Resource and Versions name the custom resource as its CRD does.
	Group    string   `json:"group"`
	Kind     string   `json:"kind"`
	Resource string   `json:"resource"`
	Versions []string `json:"versions"`
	// Settings stand for the operator's own configuration, which no object shows. An entry with only Settings changes
	// those of a built-in description.
	Settings map[string]json.RawMessage `json:"settings"`
	// Let lists a name and a value for each variable that later expressions may use.
	Let []Variable `json:"let"`
	// Unknown, where it yields text, says why an object's pods cannot be told. It is asked first, and so cannot use Let.
	Unknown json.RawMessage `json:"unknown"`
	// Pods each yield a set of like pods. An entry whose field "each" is a list yields one set for each "item" of it.
	// An object may have 500 sets, of 2 MiB in all.
	Pods []map[string]json.RawMessage `json:"pods"`

	// compiled runs at the first use, since most commands meet no custom resource.
	compiled func() (*program, error)
}

// Variable is a named value.
type Variable struct {
	Name  string          `json:"name"`
	Value json.RawMessage `json:"value"`
}

// GroupKind names the kind.
func (d *Description) GroupKind() schema.GroupKind {
	return schema.GroupKind{Group: d.Group, Kind: d.Kind}
}

// Catalog is a set of descriptions. It is immutable.
type Catalog struct {
	described map[schema.GroupKind]*Description
	podless   []string
}

//go:embed builtin/*.yaml
var builtinFiles embed.FS

// Builtin has the kinds that Headroom ships.
var Builtin = sync.OnceValue(func() *Catalog {
	c := &Catalog{described: map[schema.GroupKind]*Description{}}
	paths, _ := fs.Glob(builtinFiles, "builtin/*.yaml") // The pattern is valid.
	for _, path := range paths {
		text, _ := builtinFiles.ReadFile(path) // It was just listed.
		if _, err := c.add(text); err != nil {
			panic(fmt.Errorf("%s: %w", path, err))
		}
	}
	return c
})

// With returns the catalog with the kinds of a user's file, which replace those of the same name.
func (c *Catalog) With(text []byte) (*Catalog, error) {
	if len(text) > MaxFileBytes {
		return nil, fmt.Errorf("is larger than %d bytes", MaxFileBytes)
	}
	extended := &Catalog{described: maps.Clone(c.described), podless: slices.Clone(c.podless)}
	added, err := extended.add(text)
	if err != nil {
		return nil, err
	}
	for _, d := range added {
		if _, err := d.compiled(); err != nil {
			return nil, fmt.Errorf("%s: %w", d.GroupKind(), err)
		}
	}
	return extended, nil
}

func (c *Catalog) add(text []byte) (added []*Description, err error) {
	f, err := parse(text)
	if err != nil {
		return nil, err
	}
	for i, d := range f.Kinds {
		if d, err = c.complete(d); err != nil {
			return nil, fmt.Errorf("kinds[%d]: %w", i, err)
		}
		d.compiled = sync.OnceValues(func() (*program, error) { return compile(d, anyObject) })
		c.described[d.GroupKind()], added = d, append(added, d)
	}
	c.podless = append(c.podless, f.Podless...)
	return added, nil
}

// parse joins the documents of a file.
func parse(text []byte) (whole file, err error) {
	documents := utilyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(text)))
	for {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return whole, nil
		}
		var f file
		if err == nil {
			err = yaml.UnmarshalStrict(document, &f)
		}
		if err != nil {
			return file{}, err
		}
		whole.Kinds, whole.Podless = append(whole.Kinds, f.Kinds...), append(whole.Podless, f.Podless...)
	}
}

// complete checks a description. One that has nothing but settings changes those of the kind that is described already.
func (c *Catalog) complete(d *Description) (*Description, error) {
	if d == nil || d.Kind == "" || !strings.Contains(d.Group, ".") || len(validation.IsDNS1123Subdomain(d.Group)) > 0 {
		return nil, errors.New("needs the group and the kind of a custom resource")
	}
	if known := c.described[d.GroupKind()]; known != nil && d.Pods == nil && d.Let == nil && d.Unknown == nil && d.Versions == nil {
		changed := *known
		changed.Settings = maps.Clone(known.Settings)
		for name, value := range d.Settings {
			if known.Settings[name] == nil {
				return nil, fmt.Errorf("%s has no setting %q, only %q", d.Kind, name, slices.Sorted(maps.Keys(known.Settings)))
			}
			changed.Settings[name] = value
		}
		return &changed, nil
	}
	invalid := func(name string) bool { return len(validation.IsDNS1035Label(name)) > 0 }
	switch {
	case invalid(d.Resource):
		return nil, errors.New("resource: must be the kind's plural in lower case, as in its CRD")
	case len(d.Versions) == 0 || slices.ContainsFunc(d.Versions, invalid):
		return nil, errors.New("versions: must list the API versions that it describes, such as v1")
	case len(d.Pods) == 0:
		return nil, errors.New("pods: must describe some; list a kind that makes none under podless")
	}
	return d, nil
}

// Descriptions are in order of group and kind.
func (c *Catalog) Descriptions() []*Description {
	return slices.SortedFunc(maps.Values(c.described), func(a, b *Description) int {
		return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.Kind, b.Kind))
	})
}

// Describe returns nil for a kind, or a version of it, that has no description.
func (c *Catalog) Describe(kind schema.GroupVersionKind) *Description {
	if d := c.described[kind.GroupKind()]; d != nil && slices.Contains(d.Versions, kind.Version) {
		return d
	}
	return nil
}

// Podless tells whether the kind is known to have no bearing on whether pods fit.
func (c *Catalog) Podless(kind schema.GroupKind) bool {
	return c.described[kind] == nil && (slices.Contains(c.podless, kind.String()) || slices.Contains(c.podless, kind.Group))
}
