package kinds

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/google/cel-go/cel"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kubejson "k8s.io/apimachinery/pkg/util/json"
)

// These bound the work on one object. Its sets may each repeat a large field that they share, so its own size is no bound.
const (
	maxSets      = 500
	maxSetsBytes = 2 << 20
)

var errTooManySets = fmt.Errorf("it has more than %d sets of pods", maxSets)

// program is a compiled description.
type program struct {
	settings  map[string]any
	variables []variable
	unknown   term
	pods      []setProgram
}

type variable struct {
	name  string
	value term
}

type setProgram struct {
	// each is nil for an entry that yields exactly one set.
	each, fields term
}

func compile(d *Description, object []cel.EnvOption) (*program, error) {
	env, err := newEnv(object)
	if err != nil {
		return nil, err
	}
	p := &program{settings: map[string]any{}}
	for name, raw := range d.Settings {
		var value any
		if err := kubejson.Unmarshal(raw, &value); err != nil {
			return nil, fmt.Errorf("settings.%s: %w", name, err)
		}
		p.settings[name] = value
	}
	if p.unknown, _, err = compileRaw(env, "unknown", d.Unknown); err != nil {
		return nil, err
	}
	for _, v := range d.Let {
		value, valueType, err := compileRaw(env, "let."+v.Name, v.Value)
		if err != nil {
			return nil, err
		}
		if valueType.TypeName() == cel.OptionalType(cel.DynType).TypeName() {
			return nil, fmt.Errorf("let.%s: must always have a value, so end it with orValue()", v.Name)
		}
		if env, err = env.Extend(cel.Variable(v.Name, valueType)); err != nil {
			return nil, fmt.Errorf("let.%s: %w", v.Name, err)
		}
		p.variables = append(p.variables, variable{v.Name, value})
	}
	for i, fields := range d.Pods {
		set, err := compileSet(env, fmt.Sprintf("pods[%d]", i), fields)
		if err != nil {
			return nil, err
		}
		p.pods = append(p.pods, set)
	}
	return p, nil
}

func compileSet(env *cel.Env, path string, fields map[string]json.RawMessage) (set setProgram, err error) {
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if !slices.Contains(setFields, name) {
			return set, fmt.Errorf("%s: has no field %q, only %q", path, name, setFields)
		}
	}
	if fields["template"] == nil {
		return set, fmt.Errorf("%s: needs a template", path)
	}
	if each := fields["each"]; each != nil {
		var listType *cel.Type
		if set.each, listType, err = compileRaw(env, path+".each", each); err != nil {
			return set, err
		}
		itemType := cel.DynType
		if listType.Kind() == cel.ListKind {
			itemType = listType.Parameters()[0]
		}
		if env, err = env.Extend(cel.Variable("item", itemType)); err != nil {
			return set, fmt.Errorf("%s: %w", path, err)
		}
	}
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(fields)), func(name string) bool { return name == "each" })
	values := make([]term, len(names))
	for i, name := range names {
		if values[i], _, err = compileRaw(env, path+"."+name, fields[name]); err != nil {
			return set, err
		}
	}
	set.fields = mapOf(names, values)
	return set, nil
}

// UnknownError says why the pods of a valid object cannot be told.
type UnknownError string

func (e UnknownError) Error() string { return string(e) }

// Read returns the sets of pods that an object of the kind asks for. Any error but an UnknownError is a mistake in
// the object, or in the description.
func (d *Description) Read(object *unstructured.Unstructured) (sets []*Set, err error) {
	p, err := d.compiled()
	if err != nil {
		return nil, err
	}
	s := scope{"object": object.Object, "settings": p.settings}
	why, err := p.unknown(s)
	if err != nil {
		return nil, err
	}
	if text, _ := why.(string); text != "" {
		return nil, UnknownError(text)
	}
	for _, v := range p.variables {
		if s[v.name], err = v.value(s); err != nil {
			return nil, err
		}
	}

	size := 0
	for _, entry := range p.pods {
		items, err := entry.items(s)
		if err != nil {
			return nil, err
		}
		if len(sets)+len(items) > maxSets {
			return nil, errTooManySets
		}
		for _, s["item"] = range items {
			fields, err := entry.fields(s)
			if err != nil {
				return nil, err
			}
			set, err := newSet(object, fields.(map[string]any))
			if err != nil {
				return nil, err
			}
			if size += set.size; size > maxSetsBytes {
				return nil, fmt.Errorf("its pod templates add up to more than %d bytes", maxSetsBytes)
			}
			if Named(sets, set.Part) != nil {
				return nil, fmt.Errorf("two sets of its pods are named %q", set.Part)
			}
			sets = append(sets, set)
		}
	}
	return sets, nil
}

func (p setProgram) items(s scope) ([]any, error) {
	if p.each == nil {
		return []any{nil}, nil
	}
	value, err := p.each(s)
	items, isList := value.([]any)
	if err == nil && value != nil && !isList {
		err = errors.New(`"each" must yield a list`)
	}
	return items, err
}
