package kinds

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/cel-go/cel"
	apiservercel "k8s.io/apiserver/pkg/cel"
	"k8s.io/apiserver/pkg/cel/openapi"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"k8s.io/kube-openapi/pkg/validation/strfmt"
	"k8s.io/kube-openapi/pkg/validation/validate"
	"sigs.k8s.io/yaml"

	"headroom.internal/headroom/test/operators"
)

// definition is a CRD, or else an object of the kind with every field set.
type definition struct {
	Kind string
	Spec struct {
		Names    struct{ Kind, Plural string }
		Versions []struct {
			Name   string
			Schema struct{ OpenAPIV3Schema spec.Schema }
		}
	}
}

// projectSchema is the kind's schema as its own project publishes it. Inferred is set if that is only an example.
func projectSchema(t *testing.T, d *Description, version string) (schema *spec.Schema, inferred bool) {
	text, err := os.ReadFile(operators.Definition(t, d.Resource+"."+d.Group))
	if err != nil {
		t.Fatal(err)
	}
	var crd definition
	if err := yaml.Unmarshal(text, &crd); err != nil {
		t.Fatal(err)
	}
	if crd.Kind == d.Kind {
		return schemaOf("", operators.Parse(t, string(text)).Object), true
	}
	if names := crd.Spec.Names; names.Kind != d.Kind || names.Plural != d.Resource {
		t.Fatalf("the CRD is of %+v", names)
	}
	for _, v := range crd.Spec.Versions {
		if v.Name == version {
			return &v.Schema.OpenAPIV3Schema, false
		}
	}
	t.Fatalf("the CRD has no version %s", version)
	return nil, false
}

func schemaOf(name string, example any) *spec.Schema {
	switch example := example.(type) {
	case map[string]any:
		if slices.Contains([]string{"requests", "limits", "labels", "nodeSelector"}, name) {
			return spec.MapProperty(spec.StringProperty())
		}
		schema := (&spec.Schema{}).Typed("object", "")
		for field, value := range example {
			schema.SetProperty(field, *schemaOf(field, value))
		}
		return schema
	case []any:
		return spec.ArrayProperty(schemaOf("", example[0]))
	case bool:
		return spec.BoolProperty()
	case int64:
		return spec.Int64Property()
	}
	return spec.StringProperty()
}

// typed declares "object" with the schema, so that an expression which names a field that it lacks does not compile.
func typed(t *testing.T, schema *spec.Schema) []cel.EnvOption {
	// A CRD leaves its metadata to the API server.
	schema.SetProperty("metadata", *(&spec.Schema{}).Typed("object", "").
		SetProperty("name", *spec.StringProperty()).SetProperty("annotations", *spec.MapProperty(spec.StringProperty())))
	declared := openapi.SchemaDeclType(schema, false).MaybeAssignTypeName("Object")
	base, err := newEnv(nil)
	if err != nil {
		t.Fatal(err)
	}
	options, err := apiservercel.NewDeclTypeProvider(declared).EnvOptions(base.CELTypeProvider())
	if err != nil {
		t.Fatal(err)
	}
	return append(options, cel.Variable("object", declared.CelType()))
}

func TestEveryDescriptionAgreesWithItsProjectsAPI(t *testing.T) {
	for _, d := range Builtin().Descriptions() {
		for _, version := range d.Versions {
			t.Run(d.GroupKind().String(), func(t *testing.T) {
				schema, inferred := projectSchema(t, d, version)
				if !inferred {
					sample := operators.Sample(t, d.Resource+"."+d.Group)
					if err := validate.AgainstSchema(schema, sample.Object, strfmt.Default); err != nil {
						t.Errorf("our sample is invalid: %v", err)
					}
				}
				object := typed(t, schema)
				if _, err := compile(d, object); err != nil {
					t.Error(err)
				}
				misspelt := *d
				misspelt.Unknown = []byte(`"${object.spec.?replcas.hasValue()}"`)
				if _, err := compile(&misspelt, object); err == nil || !strings.Contains(err.Error(), "replcas") {
					t.Errorf("a field that the kind lacks gives %v", err)
				}
			})
		}
	}
}
