package withhold

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/model/kinds"
)

// sealsAnnotation on a custom resource holds, as JSON, the seal of each of its sets of pods.
const sealsAnnotation = names.Group + "/withheld-sets"

var (
	// selection finds the fields that an expression selects. With a bracket after it, a name is that of a function.
	selection = regexp.MustCompile(`\.\??([A-Za-z]\w*)(\(?)`)
	// plainValue is a name, an image, an amount or a percentage, and not a sentence, a URL or an option.
	plainValue = regexp.MustCompile(`^(\[\]|[\w./+-]*(:[\w.-][\w./-]*){0,2}(@sha256:\w+)?%?)$`)
	quantity   = regexp.MustCompile(`^[\d.]+[A-Za-z]{0,2}$`)

	// counts are what is read of a kind that has no description, beside its pod templates.
	counts = []string{"replicas", "parallelism", "suspend", "kind"}
	// never holds even against a description.
	never = sets.New("env", "envFrom", "args", "command", "value", "data", "stringData", "password", "token")
)

// placement are the parts of a pod that descriptions pass on whole.
var placement = fields{
	"nodeSelector": whole, "tolerations": whole, "topologySpreadConstraints": whole, "labels": whole,
	"nodeAffinity": whole, "podAffinity": whole, "podAntiAffinity": whole, "additionalPodAffinity": whole, "additionalPodAntiAffinity": whole,
	"requests": each(amounts), "limits": each(amounts),
	"volumeClaimTemplates": each(func(template map[string]any) map[string]any {
		kept := claim(template).(map[string]any)
		maps.Copy(kept, only("name")(template).(map[string]any))
		return kept
	}),
}

func amounts(list map[string]any) map[string]any {
	kept := maps.Clone(list)
	maps.DeleteFunc(kept, func(_ string, value any) bool {
		switch value := value.(type) {
		case int64, float64:
			return false
		case string:
			return !quantity.MatchString(value)
		}
		return true
	})
	return kept
}

// customRule keeps pod templates wherever they are, and the plain values of the fields that the kind's description selects.
type customRule struct {
	// description is its text, and empty if there is none.
	description string
	selected    sets.Set[string]
}

func newCustomRule(description *kinds.Description) *customRule {
	r := &customRule{selected: sets.New(counts...)}
	if description != nil {
		text, _ := json.Marshal(description) // It was decoded from JSON.
		r.description = string(text)
		r.selected.Insert("schedulerName", "nodeName", "priorityClassName", "runtimeClassName")
		for _, match := range selection.FindAllStringSubmatch(r.description, -1) {
			if match[2] == "" {
				r.selected.Insert(match[1])
			}
		}
	}
	return r
}

func (f *Filter) custom(object *unstructured.Unstructured) *unstructured.Unstructured {
	r := newCustomRule(f.catalog.Describe(object.GroupVersionKind()))
	content := r.object(object.Object)
	delete(content, "metadata")
	if found, ok, _ := unstructured.NestedFieldNoCopy(object.Object, "status", "conditions"); ok {
		status, _ := content["status"].(map[string]any)
		content["status"] = map[string]any{"conditions": foreignCondition(found)}
		delete(status, "conditions")
		maps.Copy(content["status"].(map[string]any), status)
	}
	kept := with(object, content)

	seals := map[string]string{}
	found, _ := f.catalog.Read(object) // An object whose pods cannot be told has none to compare.
	for _, set := range found {
		delete(set.Template.Annotations, sealAnnotation)
		f.salt.Seal(set.Template)
		seals[set.Part] = set.Template.Annotations[sealAnnotation]
	}
	all := map[string]string{}
	maps.Copy(all, kept.GetAnnotations())
	for key, value := range object.GetAnnotations() {
		if strings.Contains(r.description, "'"+key+"'") {
			if all[key] = value; !plainValue.MatchString(value) {
				all[key] = Mark
			}
		}
	}
	text, _ := json.Marshal(seals) // Never fails.
	all[sealsAnnotation] = string(text)
	kept.SetAnnotations(all)
	return kept
}

func (r *customRule) object(object map[string]any) map[string]any {
	kept := map[string]any{}
	for name, value := range object {
		if value = r.field(name, value); value != nil {
			kept[name] = value
		}
	}
	hasContainers := func(value any) bool {
		spec, _ := value.(map[string]any)
		_, found := spec["containers"].([]any)
		return found
	}
	if hasContainers(object) {
		maps.Copy(kept, podSpec(object).(map[string]any))
	}
	if hasContainers(object["spec"]) && object["metadata"] != nil {
		kept["metadata"] = metadata(object["metadata"])
	}
	return kept
}

func (r *customRule) field(name string, value any) any {
	switch {
	case never.Has(name) && r.selected.Has(name):
		return blank(value)
	case never.Has(name), name == "annotations":
		return nil
	}
	if part := placement[name]; part != nil && r.description != "" {
		return part(value)
	}
	switch value := value.(type) {
	case map[string]any:
		if kept := r.object(value); len(kept) > 0 || r.selected.Has(name) {
			return kept
		}
		return nil
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = r.field(name, item)
		}
		if r.selected.Has(name) || slices.ContainsFunc(items, func(item any) bool { return item != nil }) {
			return items
		}
		return nil
	case string:
		if r.selected.Has(name) && !plainValue.MatchString(value) {
			return Mark
		}
	}
	if r.selected.Has(name) {
		return value
	}
	return nil
}

// blank is an empty value of the same type, on which a description's expression still works.
func blank(value any) any {
	switch value.(type) {
	case map[string]any:
		return map[string]any{}
	case []any:
		return []any{}
	}
	return ""
}

// Restore gives a set that was read from a saved custom resource the template that Seal made of the original's.
// It tells whether the object is a saved one.
func Restore(object metav1.Object, set *kinds.Set) bool {
	var seals map[string]string
	if json.Unmarshal([]byte(object.GetAnnotations()[sealsAnnotation]), &seals) != nil {
		return false
	}
	strip(set.Template)
	metav1.SetMetaDataAnnotation(&set.Template.ObjectMeta, sealAnnotation, seals[set.Part])
	return true
}
