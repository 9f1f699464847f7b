package manifest

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/kubernetes/pkg/api/legacyscheme"
	strictjson "sigs.k8s.io/json"

	"headroom.internal/headroom/internal/base/quantities"
)

// decode gives a document its Go type. Fields that the type lacks are returned apart, since a newer server may send some.
func decode(document *unstructured.Unstructured) (object runtime.Object, unknown []error, err error) {
	attempt := func(content any) (runtime.Object, []error, error) {
		object, err := legacyscheme.Scheme.New(document.GroupVersionKind())
		if err != nil {
			return nil, nil, err
		}
		data, err := json.Marshal(content)
		if err != nil {
			return nil, nil, err
		}
		if err := quantities.Check(data, func(spoilt []byte) error {
			return strictjson.UnmarshalCaseSensitivePreserveInts(spoilt, object.DeepCopyObject())
		}); err != nil {
			return nil, nil, err
		}
		unknown, err := strictjson.UnmarshalStrict(data, object)
		return object, unknown, err
	}
	if object, unknown, err = attempt(document.Object); err != nil {
		return nil, nil, locate(nil, document.Object, func(content any) error {
			_, _, err := attempt(content)
			return err
		})
	}
	return object, unknown, nil
}

// locate names the field that cannot be decoded, which the decoder does not do for quantities or within lists.
// It tries each child of value alone and descends into the first that fails.
func locate(path *field.Path, value any, try func(any) error) error {
	switch value := value.(type) {
	case map[string]any:
		if try(map[string]any{}) != nil {
			return fmt.Errorf("%s: cannot be a map", path)
		}
		for _, key := range slices.Sorted(maps.Keys(value)) {
			alone := func(child any) error { return try(map[string]any{key: child}) }
			if alone(value[key]) != nil {
				return locate(path.Child(key), value[key], alone)
			}
		}
	case []any:
		if try([]any{}) != nil {
			return fmt.Errorf("%s: cannot be a list", path)
		}
		alone := func(child any) error { return try([]any{child}) }
		if i := slices.IndexFunc(value, func(child any) bool { return alone(child) != nil }); i >= 0 {
			return locate(path.Index(i), value[i], alone)
		}
	}
	err := try(value)
	shown, _ := json.Marshal(value) // It was decoded from JSON.
	switch {
	case errors.Is(err, resource.ErrFormatWrong), errors.Is(err, resource.ErrSuffix), errors.Is(err, resource.ErrNumeric):
		return fmt.Errorf("%s: %s is not a quantity such as 500m, 2 or 4Gi", path, shown)
	case try(map[string]any{}) == nil:
		return fmt.Errorf("%s: must be a map, not %s", path, shown)
	case try([]any{}) == nil:
		return fmt.Errorf("%s: must be a list, not %s", path, shown)
	case try("text") == nil && try(0) != nil:
		return fmt.Errorf("%s: must be a string, so put %s in quotes", path, shown)
	case try(0) == nil:
		return fmt.Errorf("%s: must be a whole number within range, not %s", path, shown)
	case try(true) == nil:
		return fmt.Errorf("%s: must be true or false, not %s", path, shown)
	}
	return fmt.Errorf("%s: %w", path, err)
}
