package manifest

import (
	"errors"
	"fmt"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"headroom.internal/headroom/internal/model/kinds"
)

func (b *Bundle) addCustom(document *unstructured.Unstructured, target destination) (errs []error) {
	if b.Catalog.Podless(document.GroupVersionKind().GroupKind()) {
		b.Skipped = append(b.Skipped, RefOf(document))
		return nil
	}
	if err := target.settle(document, false); err != nil {
		return []error{err}
	}
	// Applying a manifest that was saved from a cluster does not bring its status back.
	delete(document.Object, "status")
	sets, err := b.addSets(document)
	if wrong, ok := errors.AsType[*kinds.SetError](err); ok && wrong.Source != nil {
		// The strict decoder can name the field.
		if errs = checkSource(wrong.Part, wrong.Source); len(errs) > 0 {
			return errs
		}
	}
	if err != nil {
		return []error{err}
	}
	for _, set := range sets {
		if set.Source != nil {
			errs = append(errs, checkSource(set.Part, set.Source)...)
		}
		errs = append(errs, within(set.Part, validateResources(set.Template))...)
	}
	return errs
}

// addSets adds a workload for each of a custom resource's sets of pods.
func (b *Bundle) addSets(document *unstructured.Unstructured) ([]*kinds.Set, error) {
	ref := b.supersede(document)
	sets, err := b.Catalog.Read(document)
	if reason, ok := errors.AsType[kinds.UnknownError](err); ok {
		b.Leave(ref, string(reason))
		return nil, nil
	}
	for _, set := range sets {
		b.Workloads = append(b.Workloads, &Workload{Workload: set.Workload, Ref: ref, Object: document, Set: set})
	}
	return sets, err
}

// checkSource finds the fields that a pod template cannot have.
func checkSource(part string, template map[string]any) []error {
	document := &unstructured.Unstructured{Object: map[string]any{"template": template}}
	document.SetGroupVersionKind(v1.SchemeGroupVersion.WithKind("PodTemplate"))
	_, errs, err := decode(document)
	if err != nil {
		errs = []error{err}
	}
	return within(part, errs)
}

func within(part string, errs []error) []error {
	for i, err := range errs {
		if part != "" {
			errs[i] = fmt.Errorf("%s: %w", part, err)
		}
	}
	return errs
}
