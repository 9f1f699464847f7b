package kinds

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
	"github.com/google/cel-go/ext"
	"k8s.io/apimachinery/pkg/api/resource"
	kubejson "k8s.io/apimachinery/pkg/util/json"

	"headroom.internal/headroom/internal/base/quantities"
)

// costLimit stops one expression after some tens of milliseconds, whatever the object holds.
const costLimit = 200_000

// anyObject declares the variable "object" with no schema. Tests give it the type of the kind's own CRD instead.
var anyObject = []cel.EnvOption{cel.Variable("object", cel.DynType)}

func newEnv(object []cel.EnvOption) (*cel.Env, error) {
	return cel.NewEnv(slices.Concat([]cel.EnvOption{
		cel.OptionalTypes(), cel.CrossTypeNumericComparisons(true), ext.Strings(), ext.Lists(), ext.Math(), ext.TwoVarComprehensions(),
		cel.Variable("settings", cel.MapType(cel.StringType, cel.DynType)),
		cel.Function("amount", cel.Overload("amount_dyn", []*cel.Type{cel.DynType}, cel.DoubleType, cel.UnaryBinding(amount))),
	}, object)...)
}

// amount turns a quantity, such as "4Gi" or 2, into a number.
func amount(value ref.Val) ref.Val {
	var quantity resource.Quantity
	text, err := json.Marshal(value.Value())
	if err != nil || quantities.Unmarshal(text, &quantity) != nil {
		return types.NewErr("%.40s is not a quantity such as 500m, 2 or 4Gi", text)
	}
	return types.Double(quantity.AsApproximateFloat64())
}

// scope has the values of the variables.
type scope = map[string]any

// term yields a JSON value. Nil means that there is none, and the field or item that would hold it is left out.
type term func(scope) (any, error)

// compileRaw compiles a field of a description, and also returns its type if it is a single expression.
func compileRaw(env *cel.Env, path string, raw json.RawMessage) (term, *cel.Type, error) {
	var value any
	if len(raw) > 0 {
		if err := kubejson.Unmarshal(raw, &value); err != nil {
			return nil, nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	return compileValue(env, path, value)
}

func compileValue(env *cel.Env, path string, value any) (term, *cel.Type, error) {
	switch value := value.(type) {
	case string:
		if source, found := strings.CutPrefix(strings.TrimSpace(value), "${"); found {
			return compileExpression(env, path, source)
		}
	case []any:
		items := make([]term, len(value))
		for i := range value {
			var err error
			if items[i], _, err = compileValue(env, fmt.Sprintf("%s[%d]", path, i), value[i]); err != nil {
				return nil, nil, err
			}
		}
		return listOf(items), cel.DynType, nil
	case map[string]any:
		names := slices.Sorted(maps.Keys(value))
		fields := make([]term, len(names))
		for i, name := range names {
			var err error
			if fields[i], _, err = compileValue(env, path+"."+name, value[name]); err != nil {
				return nil, nil, err
			}
		}
		return mapOf(names, fields), cel.DynType, nil
	}
	return func(scope) (any, error) { return value, nil }, cel.DynType, nil
}

func listOf(items []term) term {
	return func(s scope) (any, error) {
		list := []any{}
		for _, item := range items {
			value, err := item(s)
			if err != nil {
				return nil, err
			}
			if value != nil {
				list = append(list, value)
			}
		}
		return list, nil
	}
}

func mapOf(names []string, fields []term) term {
	return func(s scope) (any, error) {
		result := map[string]any{}
		for i, field := range fields {
			value, err := field(s)
			if err != nil {
				return nil, err
			}
			if value != nil {
				result[names[i]] = value
			}
		}
		return result, nil
	}
}

func compileExpression(env *cel.Env, path, source string) (term, *cel.Type, error) {
	source, closed := strings.CutSuffix(source, "}")
	if !closed {
		return nil, nil, fmt.Errorf("%s: an expression must be the whole value, from ${ to }", path)
	}
	checked, issues := env.Compile(source)
	if issues.Err() != nil {
		return nil, nil, fmt.Errorf("%s: %s", path, issues.Errors()[0].Message)
	}
	program, err := env.Program(checked, cel.CostLimit(costLimit))
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", path, err)
	}
	return func(s scope) (any, error) {
		result, _, err := program.Eval(s)
		if err != nil {
			return nil, fmt.Errorf("%w, in %s", err, abridged(source))
		}
		return plain(result)
	}, checked.OutputType(), nil
}

func abridged(source string) string {
	return fmt.Sprintf("%.80s", strings.Join(strings.Fields(source), " "))
}

// plain turns a value of CEL's into one of JSON's.
func plain(value ref.Val) (any, error) {
	switch value := value.(type) {
	case *types.Optional:
		if !value.HasValue() {
			return nil, nil
		}
		return plain(value.GetValue())
	case types.Null:
		return nil, nil
	case types.String, types.Bool, types.Int, types.Uint, types.Double:
		return value.Value(), nil
	case traits.Mapper:
		result := map[string]any{}
		for keys := value.Iterator(); keys.HasNext() == types.True; {
			key := keys.Next()
			field, err := plain(value.Get(key))
			if err != nil {
				return nil, err
			}
			if field != nil {
				result[fmt.Sprint(key.Value())] = field
			}
		}
		return result, nil
	case traits.Lister:
		result := []any{}
		for items := value.Iterator(); items.HasNext() == types.True; {
			item, err := plain(items.Next())
			if err != nil {
				return nil, err
			}
			if item != nil {
				result = append(result, item)
			}
		}
		return result, nil
	}
	return nil, errors.New("JSON has no value of the type " + value.Type().TypeName())
}
