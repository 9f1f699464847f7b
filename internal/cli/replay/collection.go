package replay

import (
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Collection is the objects of one resource, in the order in which they were added.
type Collection struct {
	// Lacks, if set, tells whether reads in a namespace are forbidden. The empty one stands for the whole cluster.
	Lacks func(namespace string) bool

	api metav1.APIResource
	// byNamespace has every object under the empty namespace too.
	byNamespace map[string][]*object
	byName      map[key]*object
}

type key struct{ namespace, name string }

type object struct {
	content json.RawMessage
	labels  labels.Set
	// fields are those that selectors have asked for so far.
	fields fields.Set
}

func newCollection(api metav1.APIResource) *Collection {
	return &Collection{api: api, byNamespace: map[string][]*object{}, byName: map[key]*object{}}
}

// Add takes an object as JSON, with its apiVersion and kind.
func (c *Collection) Add(content json.RawMessage) error {
	var head metav1.PartialObjectMetadata
	if err := json.Unmarshal(content, &head); err != nil {
		return err
	}
	added := &object{content: content, labels: head.Labels}
	if !c.api.Namespaced {
		head.Namespace = ""
	}
	for _, namespace := range slices.Compact([]string{"", head.Namespace}) {
		c.byNamespace[namespace] = append(c.byNamespace[namespace], added)
	}
	if name := (key{head.Namespace, head.Name}); c.byName[name] == nil {
		c.byName[name] = added
	}
	return nil
}

// Remove does nothing if there is no such object.
func (c *Collection) Remove(namespace, name string) {
	if !c.api.Namespaced {
		namespace = ""
	}
	gone := c.byName[key{namespace, name}]
	delete(c.byName, key{namespace, name})
	for _, in := range []string{"", namespace} {
		c.byNamespace[in] = slices.DeleteFunc(c.byNamespace[in], func(o *object) bool { return o == gone })
	}
}

type page struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`
	Items           []json.RawMessage `json:"items"`
}

func (c *Collection) list(w http.ResponseWriter, namespace string, query url.Values, pageSize int) *apierrors.StatusError {
	byField, fieldErr := fields.ParseSelector(query.Get("fieldSelector"))
	byLabel, labelErr := labels.Parse(query.Get("labelSelector"))
	if err := errors.Join(fieldErr, labelErr); err != nil {
		return apierrors.NewBadRequest(err.Error())
	}
	result := page{ListMeta: metav1.ListMeta{ResourceVersion: "1"}, Items: []json.RawMessage{}}
	result.SetGroupVersionKind(schema.GroupVersionKind{Group: c.api.Group, Version: c.api.Version, Kind: c.api.Kind + "List"})
	from, _ := strconv.Atoi(query.Get("continue")) // The first page has none.
	all, asked := c.byNamespace[namespace], byField.Requirements()
	for i := max(0, from); i < len(all); i++ {
		if pageSize > 0 && len(result.Items) == pageSize && query.Has("limit") {
			result.Continue = strconv.Itoa(i)
			break
		}
		if byLabel.Matches(all[i].labels) && byField.Matches(all[i].fieldsFor(asked)) {
			result.Items = append(result.Items, all[i].content)
		}
	}
	reply(w, http.StatusOK, result)
	return nil
}

// fieldsFor decodes the object only when a field is asked for the first time, since a command may select on it once for each pod.
func (o *object) fieldsFor(asked fields.Requirements) fields.Set {
	if !slices.ContainsFunc(asked, func(r fields.Requirement) bool { return !o.fields.Has(r.Field) }) {
		return o.fields
	}
	var content map[string]any
	_ = json.Unmarshal(o.content, &content) // Add has decoded it once.
	if o.fields == nil {
		o.fields = fields.Set{}
	}
	for _, r := range asked {
		o.fields[r.Field], _, _ = unstructured.NestedString(content, strings.Split(r.Field, ".")...)
	}
	return o.fields
}
