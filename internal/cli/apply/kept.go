package apply

import (
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/kubernetes/scheme"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/manifest"
)

// planFields say how a controller replaces its pods.
var planFields = []string{"strategy", "updateStrategy", "podManagementPolicy", "ordinals"}

// keepLive gives a workload the fields that its file leaves out, and that applying it leaves in the cluster.
func (r *Review) keepLive(w *manifest.Workload) {
	o := r.byRef[w.Ref]
	// A Pod's or a Job's spec is not replaced, and an operator decides what becomes of a custom resource's.
	if o == nil || o.live == nil || o.Hook || o.refusal != "" || w.Set != nil || w.Ref.Kind == "Pod" || w.Ref.Kind == "Job" {
		return
	}
	merged, err := mergedSpec(o)
	if err != nil {
		return // The file is then judged as it is written.
	}
	applied, recorded := o.DeepCopy(), o.live.GetAnnotations()[v1.LastAppliedConfigAnnotation] != ""
	written, _ := applied.Object["spec"].(map[string]any)
	if written == nil {
		return
	}
	if recorded {
		// What is paused or suspended is still tried as it would run.
		for _, field := range []string{"paused", "suspend"} {
			if written[field] == nil {
				delete(merged, field)
			}
		}
		applied.Object["spec"] = merged
	} else {
		// Helm and server-side apply remove what they set before, which is likely all of the template.
		for _, field := range planFields {
			if merged[field] != nil {
				written[field] = merged[field]
			}
		}
	}
	before := w.Plan
	if w.Become(applied) != nil {
		return
	}
	if recorded && w.InheritsReplicas {
		w.InheritsReplicas = false // The record had the number and the file has none, so it falls back to the default.
	}
	if w.Plan != before {
		o.kept = "It is tried with the update strategy that it has in the cluster, as far as the files leave that out."
		if !recorded {
			o.kept += " If an earlier version of them set it, applying them resets it."
		}
	}
}

// mergedSpec is the live object's spec after the patch of "kubectl apply".
func mergedSpec(o *object) (map[string]any, error) {
	typed, err := scheme.Scheme.New(o.GroupVersionKind())
	if err != nil {
		return nil, err
	}
	_, patch, err := patchFor(o)
	if err != nil {
		return nil, err
	}
	text, err := o.live.MarshalJSON()
	if err != nil {
		return nil, err
	}
	if text, err = strategicpatch.StrategicMergePatch(text, patch, typed); err != nil {
		return nil, err
	}
	merged := &unstructured.Unstructured{}
	if err := merged.UnmarshalJSON(text); err != nil {
		return nil, err
	}
	spec, _, err := unstructured.NestedMap(merged.Object, "spec")
	return spec, err
}

// Kept is a sentence for a workload whose update follows the cluster's strategy and not the default, or else empty.
func (r *Review) Kept(ref answer.Ref) string {
	if o := r.byRef[ref]; o != nil {
		return o.kept
	}
	return ""
}
