package scaleup

import (
	"encoding/json"

	v1 "k8s.io/api/core/v1"

	"headroom.internal/headroom/internal/base/names"
)

// Patch is a change to a pod's annotations and to one condition.
type Patch struct {
	// Annotations removes the keys whose value is nil.
	Annotations map[string]*string
	Condition   *v1.PodCondition
	// EndStory removes the pod's names.NodeRequestCondition.
	EndStory bool
}

// For returns the strategic merge patch, which fails on another pod of the same name.
func (p Patch) For(pod *v1.Pod) []byte {
	metadata := map[string]any{"uid": pod.UID}
	patch := map[string]any{"metadata": metadata}
	if len(p.Annotations) > 0 {
		metadata["annotations"] = p.Annotations
	}
	switch {
	case p.EndStory:
		patch["status"] = map[string]any{"conditions": []map[string]string{{"type": names.NodeRequestCondition, "$patch": "delete"}}}
	case p.Condition != nil:
		patch["status"] = map[string]any{"conditions": []*v1.PodCondition{p.Condition}}
	}
	encoded, _ := json.Marshal(patch) // API types always encode.
	return encoded
}

// LabelPatch is the merge patch that sets a node's names.NodeIDLabel, or removes it if id is nil.
func LabelPatch(id *string) []byte {
	encoded, _ := json.Marshal(map[string]any{"metadata": map[string]any{"labels": map[string]*string{names.NodeIDLabel: id}}})
	return encoded
}
