// Package withhold cuts objects down to what the plugin's answers need, for a snapshot. Every rule lists what is
// kept, so a field that nobody thought of, or that a later Kubernetes adds, is left out.
package withhold

import "strings"

// A rule returns what is kept of a JSON value, or nil for nothing. It does not change the value.
type rule func(value any) any

// fields has the rule for each field that is kept.
type fields map[string]rule

func whole(value any) any { return value }

// only keeps the named fields of an object whole, and others by their rules. It applies to each item of a list.
func only(names string, others ...fields) rule {
	kept := fields{}
	for name := range strings.FieldsSeq(names) {
		kept[name] = whole
	}
	for _, more := range others {
		for name, r := range more {
			kept[name] = r
		}
	}
	return each(func(object map[string]any) map[string]any {
		result := map[string]any{}
		for name, value := range object {
			if r := kept[name]; r != nil {
				if value = r(value); value != nil {
					result[name] = value
				}
			}
		}
		return result
	})
}

// each makes a rule for an object, or for a list of objects.
func each(cut func(object map[string]any) map[string]any) rule {
	var r rule
	r = func(value any) any {
		switch value := value.(type) {
		case map[string]any:
			return cut(value)
		case []any:
			items := make([]any, len(value))
			for i, item := range value {
				items[i] = r(item)
			}
			return items
		}
		return nil
	}
	return r
}

// present keeps of each named object only that it is there.
func present(names string) fields {
	kept := fields{}
	for name := range strings.FieldsSeq(names) {
		kept[name] = only("")
	}
	return kept
}
