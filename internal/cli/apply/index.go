package apply

import (
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
)

// index answers questions about all the objects of the files without going through them again.
type index struct {
	byKind map[kindIn][]*object
	// byName has the names in lower case.
	byName  map[string][]*object
	defined sets.Set[schema.GroupKind]
}

type kindIn struct{ kind, namespace string }

func newIndex(objects []*object) index {
	x := index{byKind: map[kindIn][]*object{}, byName: map[string][]*object{}, defined: sets.New[schema.GroupKind]()}
	for _, o := range objects {
		key, name := kindIn{o.ref.Kind, o.ref.Namespace}, strings.ToLower(o.ref.Name)
		x.byKind[key], x.byName[name] = append(x.byKind[key], o), append(x.byName[name], o)
		if o.ref.Kind == crdKind.Kind {
			group, _, _ := unstructured.NestedString(o.Object, "spec", "group")
			kind, _, _ := unstructured.NestedString(o.Object, "spec", "names", "kind")
			x.defined.Insert(schema.GroupKind{Group: group, Kind: kind})
		}
	}
	return x
}

// defines tells whether the files hold the kind's CustomResourceDefinition.
func (x index) defines(kind schema.GroupKind) bool { return x.defined.Has(kind) }

// holds tells whether the files have an object of a kind in a namespace.
func (x index) holds(kind, namespace string) bool { return len(x.byKind[kindIn{kind, namespace}]) > 0 }
