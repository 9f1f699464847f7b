package manifest

import (
	"errors"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	strictjson "sigs.k8s.io/json"

	"headroom.internal/headroom/internal/base/quantities"
	"headroom.internal/headroom/internal/model/multus"
	"headroom.internal/headroom/pkg/apis/nodefacts/v1alpha1"
)

// Document is an object of the files, as its user wrote it.
type Document struct {
	*unstructured.Unstructured
	// Hook is set on a Helm hook, which Helm makes anew for each release and does not apply.
	Hook bool
}

var (
	nodeKind  = v1.SchemeGroupVersion.WithKind("Node")
	factsKind = v1alpha1.SchemeGroupVersion.WithKind("NodeFacts")
)

// addDocument sorts out what is not simply applied: the nodes of a plan, and Helm's hooks.
func (b *Bundle) addDocument(document *unstructured.Unstructured, target destination) []error {
	events, hook := document.GetAnnotations()["helm.sh/hook"]
	switch kind := document.GroupVersionKind(); {
	case kind == nodeKind:
		return b.addNode(document, target)
	case kind == factsKind:
		return b.addFacts(document, target)
	case hook && !strings.Contains(events, "-install") && !strings.Contains(events, "-upgrade"):
		b.Skipped = append(b.Skipped, RefOf(document)) // Tests, and the hooks of a deletion or a rollback.
		return nil
	}
	b.Documents = append(b.Documents, Document{document.DeepCopy(), hook})
	if !hook {
		return b.add(document, target)
	}
	residents := b.Workloads
	b.Workloads = b.Hooks
	errs := b.add(document, target)
	b.Workloads, b.Hooks = residents, b.Workloads
	return errs
}

func (b *Bundle) addNode(document *unstructured.Unstructured, target destination) []error {
	object, unknown, err := decode(document)
	if err := errors.Join(err, target.settle(document, true)); err != nil {
		return []error{err}
	}
	node := object.(*v1.Node)
	if node.Name == "" {
		return []error{errors.New("metadata.name: Required value")}
	}
	if node.Status.Allocatable == nil {
		node.Status.Allocatable = node.Status.Capacity
	}
	b.Nodes = append(slices.DeleteFunc(b.Nodes, func(earlier *v1.Node) bool { return earlier.Name == node.Name }), node)
	return unknown
}

func (b *Bundle) addFacts(document *unstructured.Unstructured, target destination) []error {
	facts := &v1alpha1.NodeFacts{}
	text, err := document.MarshalJSON()
	if err := errors.Join(err, target.settle(document, true), quantities.Unmarshal(text, facts)); err != nil {
		return []error{err}
	}
	b.Facts = append(b.Facts, facts)
	unknown, _ := strictjson.UnmarshalStrict(text, &v1alpha1.NodeFacts{}) // It has just been decoded.
	return unknown
}

// addNetwork keeps a NetworkAttachmentDefinition's metadata, which is all that bears on a pod's size.
func (b *Bundle) addNetwork(document *unstructured.Unstructured, target destination) []error {
	if err := target.settle(document, false); err != nil {
		return []error{err}
	}
	b.Companions = append(b.Companions, &metav1.PartialObjectMetadata{
		TypeMeta:   metav1.TypeMeta{APIVersion: document.GetAPIVersion(), Kind: multus.Definition.Kind},
		ObjectMeta: metav1.ObjectMeta{Namespace: document.GetNamespace(), Name: document.GetName(), Annotations: document.GetAnnotations()},
	})
	return nil
}
