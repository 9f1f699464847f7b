package kinds

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// maxDepth is far below any real kind's templates.
const maxDepth = 32

// Read returns the sets of an object by its description or, lacking one, by the pod templates that it holds.
// It returns none for an object of a podless kind, and an UnknownError for any other in which it finds none.
func (c *Catalog) Read(object *unstructured.Unstructured) ([]*Set, error) {
	kind := object.GroupVersionKind()
	if c.Podless(kind.GroupKind()) {
		return nil, nil
	}
	if d := c.Describe(kind); d != nil {
		return d.Read(object)
	}
	s := &search{object: object}
	s.visit(field.NewPath("spec"), object.Object["spec"], nil)
	if s.err == nil && len(s.sets) == 0 {
		return nil, UnknownError("its kind has no description, and it holds no pod template")
	}
	return s.sets, s.err
}

// search looks for pod templates in an object of a kind that has no description.
type search struct {
	object *unstructured.Unstructured
	sets   []*Set
	err    error
}

// visit is given the maps above the value, from the top down.
func (s *search) visit(path *field.Path, value any, above []map[string]any) {
	if s.err != nil || len(above) > maxDepth {
		return
	}
	switch value := value.(type) {
	case []any:
		for i, item := range value {
			s.visit(path.Index(i), item, append(above, nil))
		}
	case map[string]any:
		if isPodSpec(value["spec"]) {
			s.add(path, value, above)
			return
		}
		if isPodSpec(value) {
			s.add(path, map[string]any{"spec": value}, append(above, value))
			return
		}
		for _, name := range slices.Sorted(maps.Keys(value)) {
			s.visit(path.Child(name), value[name], append(above, value))
		}
	}
}

func isPodSpec(value any) bool {
	spec, _ := value.(map[string]any)
	containers, _ := spec["containers"].([]any)
	if len(containers) == 0 {
		return false
	}
	first, _ := containers[0].(map[string]any)
	return first["image"] != nil || first["resources"] != nil
}

func (s *search) add(path *field.Path, template map[string]any, above []map[string]any) {
	if len(s.sets) == maxSets {
		s.err = errTooManySets
		return
	}
	replicas, counted := replicasOf(template, above)
	set, err := newSet(s.object, map[string]any{"name": path.String(), "replicas": replicas, "idle": looksIdle(s.object), "template": template})
	if s.err = err; err != nil {
		return
	}
	// Nothing says that the kind's operator takes the template whole, so its fields are not held to those of a pod.
	set.Source, set.Uncounted = nil, !counted
	set.Selector = labels.SelectorFromValidatedSet(set.Template.Labels)
	set.Note = "Its kind has no description, so this goes by the pod template in it. Its operator may add to that."
	s.sets = append(s.sets, set)
}

// looksIdle goes by the usual ways in which a job says that it is suspended or has ended.
func looksIdle(object *unstructured.Unstructured) bool {
	suspended, _, _ := unstructured.NestedBool(object.Object, "spec", "suspend")
	paused, _, _ := unstructured.NestedBool(object.Object, "spec", "runPolicy", "suspend")
	field, _, _ := unstructured.NestedFieldNoCopy(object.Object, "status", "conditions")
	conditions, _ := field.([]any)
	return suspended || paused || slices.ContainsFunc(conditions, func(condition any) bool {
		fields, _ := condition.(map[string]any)
		kind, _ := fields["type"].(string)
		return fields["status"] == "True" && slices.Contains([]string{"Succeeded", "Complete", "Completed", "Failed"}, kind)
	})
}

// replicasOf takes the number beside the template. One further up may multiply it, or count something else.
func replicasOf(template map[string]any, above []map[string]any) (replicas int64, counted bool) {
	replicas, counted = 1, template["kind"] == "Pod"
	if counted {
		return replicas, counted
	}
	for i, parent := range above {
		for _, name := range []string{"replicas", "parallelism"} {
			if n, found := parent[name].(int64); found {
				if i < len(above)-1 {
					return 1, false
				}
				replicas, counted = n, true
			}
		}
	}
	return replicas, counted
}
