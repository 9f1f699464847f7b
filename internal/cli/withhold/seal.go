package withhold

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"reflect"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	coredefaults "k8s.io/kubernetes/pkg/apis/core/v1"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/base/quantities"
)

const (
	// sealAnnotation on a template stands for all that was left out of it.
	sealAnnotation = names.Group + "/withheld"
	// sealBytes is small on purpose. Whatever tells a changed template from an unchanged one can also test a guess at
	// it. With 16 bits, one wrong guess in 65,536 passes too, and one change in as many goes unnoticed.
	sealBytes = 2
)

// A Salt is random, and makes the seals of one snapshot useless for any other.
type Salt string

// Seal cuts a template down, and gives it one short digest of all that it loses. Two sealed templates are equal if the
// originals were. A template that is sealed already stays as it is.
func (s Salt) Seal(template *v1.PodTemplateSpec) {
	if _, sealed := template.Annotations[sealAnnotation]; sealed {
		return
	}
	lost, _ := json.Marshal(strip(template)) // It is made of JSON's types.
	digest := hmac.New(sha256.New, []byte(s))
	digest.Write(lost)
	metav1.SetMetaDataAnnotation(&template.ObjectMeta, sealAnnotation, hex.EncodeToString(digest.Sum(nil)[:sealBytes]))
}

// strip cuts a template down, and returns what it has lost.
func strip(template *v1.PodTemplateSpec) (lost any) {
	// The two conversions are between a type and its own JSON, and so never fail.
	before, after := &v1.PodTemplate{Template: *template.DeepCopy()}, &v1.PodTemplate{}
	coredefaults.SetObjectDefaults_PodTemplate(before)
	content, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(&before.Template)
	kept := podTemplate(content).(map[string]any)
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(kept, &after.Template)
	coredefaults.SetObjectDefaults_PodTemplate(after)
	*template = after.Template
	return minus(content, kept)
}

// minus is the part of a value that is not in what was kept of it. Going by that part alone, the revisions of a
// workload share a seal, and so tell no more together than one does.
func minus(value, kept any) any {
	switch value := value.(type) {
	case map[string]any:
		remaining, _ := kept.(map[string]any)
		lost := map[string]any{}
		for name := range value {
			if part := minus(value[name], remaining[name]); part != nil {
				lost[name] = part
			}
		}
		if len(lost) == 0 && kept != nil {
			return nil
		}
		return lost
	case []any:
		if remaining, _ := kept.([]any); len(remaining) == len(value) {
			var lost []any
			for i := range value {
				if part := minus(value[i], remaining[i]); part != nil {
					lost = append(lost, i, part)
				}
			}
			if lost == nil {
				return nil
			}
			return lost
		}
	}
	if reflect.DeepEqual(value, kept) {
		return nil
	}
	return value
}

// template is the rule for a workload's template. Anyone who may write a ControllerRevision can put anything there.
func (s Salt) template(value any) any {
	var template v1.PodTemplateSpec
	if text, err := json.Marshal(value); err != nil || quantities.Unmarshal(text, &template) != nil {
		return nil
	}
	delete(template.Annotations, sealAnnotation) // Only a seal made here shows that the template was cut down.
	s.Seal(&template)
	content, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(&template) // Never fails.
	return content
}

// Differ tells whether two sealed templates have lost different things. It is false for two that are not sealed.
func Differ(a, b *v1.PodTemplateSpec) bool {
	return a.Annotations[sealAnnotation] != b.Annotations[sealAnnotation]
}
