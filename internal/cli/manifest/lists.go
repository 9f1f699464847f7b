package manifest

import (
	"iter"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

// flatten yields the objects of a document in order. It opens lists at any depth, which kubectl's own reader does not.
func flatten(document runtime.Unstructured) iter.Seq[*unstructured.Unstructured] {
	return func(yield func(*unstructured.Unstructured) bool) {
		open(&unstructured.Unstructured{Object: document.UnstructuredContent()}, yield)
	}
}

func open(document *unstructured.Unstructured, yield func(*unstructured.Unstructured) bool) bool {
	itemKind, namedAsList := strings.CutSuffix(document.GetKind(), "List")
	content, hasItems := document.Object["items"]
	items, isList := content.([]any)
	if !namedAsList || !hasItems || !isList && content != nil {
		return yield(document)
	}
	for _, content := range items {
		item := &unstructured.Unstructured{}
		item.Object, _ = content.(map[string]any) // Anything else is then reported as an object with no kind.
		// The API server leaves the kind out of the items of a list such as DeploymentList.
		if item.GetKind() == "" && item.GetAPIVersion() == "" && itemKind != "" {
			item.SetGroupVersionKind(document.GroupVersionKind().GroupVersion().WithKind(itemKind))
		}
		if !open(item, yield) {
			return false
		}
	}
	return true
}
