package withhold

import (
	"cmp"
	"encoding/json"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	coredefaults "k8s.io/kubernetes/pkg/apis/core/v1"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/base/quantities"
)

// appliedAnnotation on a Job stands for kubectl's record of what it applied, and holds only the sealed template.
const appliedAnnotation = names.Group + "/withheld-applied"

type appliedRecord struct {
	Spec struct {
		Template *v1.PodTemplateSpec `json:"template"`
	} `json:"spec"`
}

// AppliedTemplate is a workload's template as kubectl last applied it, before admission changed it, or nil.
// That of a saved Job is sealed.
func AppliedTemplate(object *unstructured.Unstructured) *v1.PodTemplateSpec {
	var record appliedRecord
	all := object.GetAnnotations()
	if quantities.Unmarshal([]byte(cmp.Or(all[v1.LastAppliedConfigAnnotation], all[appliedAnnotation])), &record) != nil || record.Spec.Template == nil {
		return nil
	}
	defaulted := &v1.PodTemplate{Template: *record.Spec.Template}
	coredefaults.SetObjectDefaults_PodTemplate(defaulted)
	return &defaulted.Template
}

// jobMetadata keeps what tells a Job that the files change, which is refused, from one that admission changed.
func (s Salt) jobMetadata(value any) any {
	kept, ok := metadata(value).(map[string]any)
	if !ok {
		return nil
	}
	var record appliedRecord
	if record.Spec.Template = AppliedTemplate(&unstructured.Unstructured{Object: map[string]any{"metadata": value}}); record.Spec.Template != nil {
		delete(record.Spec.Template.Annotations, sealAnnotation)
		s.Seal(record.Spec.Template)
		text, _ := json.Marshal(record) // It was decoded from JSON.
		// The record came from an annotation, so there is a map of them.
		_ = unstructured.SetNestedField(kept, string(text), "annotations", appliedAnnotation)
	}
	return kept
}
