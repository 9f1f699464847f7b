package apply

import (
	"context"
	"fmt"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/kubernetes/scheme"
)

var dryRunAll = []string{metav1.DryRunAll}

// ask sends the request that "kubectl apply" would, as a dry run.
func (r *Review) ask(ctx context.Context, o *object) {
	client := r.client.Resource(o.mapping.Resource).Namespace(o.ref.Namespace)
	var err error
	if o.live == nil {
		o.result, err = client.Create(ctx, o.Unstructured, metav1.CreateOptions{DryRun: dryRunAll, FieldValidation: metav1.FieldValidationStrict})
		o.known = o.known || err == nil
		r.settle(o, err)
		return
	}
	kind, patch, err := patchFor(o)
	switch {
	case err != nil:
		r.skip(o.ref, "no patch could be made from the live object")
		return
	case string(patch) == "{}":
		o.result, o.asked = o.live, true
		return
	}
	o.result, err = client.Patch(ctx, o.ref.Name, kind, patch, metav1.PatchOptions{DryRun: dryRunAll, FieldValidation: metav1.FieldValidationStrict})
	// Helm keeps its own record of what it applied, and so removes fields that this patch leaves in the way.
	if notes := o.live.GetAnnotations(); apierrors.IsInvalid(err) && notes["meta.helm.sh/release-name"] != "" && notes[v1.LastAppliedConfigAnnotation] == "" {
		whole := o.DeepCopy()
		whole.SetResourceVersion(o.live.GetResourceVersion())
		if result, failure := client.Update(ctx, whole, metav1.UpdateOptions{DryRun: dryRunAll, FieldValidation: metav1.FieldValidationStrict}); failure == nil {
			o.result, err = result, nil
		}
	}
	r.settle(o, err)
}

func (r *Review) settle(o *object, err error) {
	switch v := r.weigh(o.ref, err); {
	case v.doubt != "":
		r.skip(o.ref, v.doubt)
	case v.overQuota:
		o.asked, o.overQuota = true, v.refusal
	default:
		o.asked, o.refusal = true, v.refusal
	}
}

// patchFor merges three ways: what was applied last, what is applied now, and what the cluster has.
func patchFor(o *object) (types.PatchType, []byte, error) {
	last, wanted := o.live.GetAnnotations()[v1.LastAppliedConfigAnnotation], o.DeepCopy()
	if last != "" {
		// The record itself is no part of the change.
		wanted.SetAnnotations(labels.Merge(wanted.GetAnnotations(), labels.Set{v1.LastAppliedConfigAnnotation: last}))
		before := &unstructured.Unstructured{}
		if before.UnmarshalJSON([]byte(last)) == nil {
			dropServerFields(before)
			text, _ := before.MarshalJSON() // It was just decoded.
			last = string(text)
		}
	}
	modified, err := wanted.MarshalJSON()
	if err != nil {
		return "", nil, err
	}
	current, err := o.live.MarshalJSON()
	if err != nil {
		return "", nil, err
	}
	typed, err := scheme.Scheme.New(o.GroupVersionKind())
	if err != nil {
		patch, err := jsonmergepatch.CreateThreeWayJSONMergePatch([]byte(last), modified, current)
		return types.MergePatchType, patch, err
	}
	lists, err := strategicpatch.NewPatchMetaFromStruct(typed)
	if err != nil {
		return "", nil, err
	}
	patch, err := strategicpatch.CreateThreeWayMergePatch([]byte(last), modified, current, lists, true)
	return types.StrategicMergePatchType, patch, err
}

// dropServerFields removes what a file has if it was saved from a cluster, and that says nothing of what its user wants.
func dropServerFields(document *unstructured.Unstructured) {
	for _, field := range []string{"resourceVersion", "uid", "creationTimestamp", "generation", "managedFields"} {
		unstructured.RemoveNestedField(document.Object, "metadata", field)
	}
	delete(document.Object, "status")
}

// Notes name the objects that only client-side "kubectl apply" fails on, since it copies each into an annotation.
func (r *Review) Notes() (notes []string) {
	for _, o := range r.objects {
		if o.Hook || o.refusal != "" {
			continue
		}
		recorded := o.DeepCopy()
		unstructured.RemoveNestedField(recorded.Object, "metadata", "annotations", v1.LastAppliedConfigAnnotation)
		text, _ := recorded.MarshalJSON() // It was decoded from JSON.
		if validation.ValidateAnnotationsSize(labels.Merge(o.GetAnnotations(), labels.Set{v1.LastAppliedConfigAnnotation: string(text)})) != nil {
			notes = append(notes, fmt.Sprintf(`%s is too large for plain "kubectl apply", which copies it into an annotation of at most %d KiB. Use --server-side or Helm.`,
				o.ref, validation.TotalAnnotationSizeLimitB>>10))
		}
	}
	return notes
}
