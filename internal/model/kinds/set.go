package kinds

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/util/intstr"
	coredefaults "k8s.io/kubernetes/pkg/apis/core/v1"
	"k8s.io/utils/ptr"

	"headroom.internal/headroom/internal/base/quantities"
	"headroom.internal/headroom/internal/model/workload"
)

// Set is the like pods that an operator keeps for one part of a custom resource, such as a group of workers.
type Set struct {
	*workload.Workload
	// Part tells the sets of one object apart. It may be empty if there is only one.
	Part string
	// Selector picks the set's pods among those that descend from the object.
	Selector labels.Selector
	// Certain is set where the operator owns the pods itself, and is sure to replace them as the Plan says.
	Certain bool
	// Together is set on the sets of an object that are all replaced when any of them changes.
	Together bool
	// Waits is set where the pods come only after others, so that they are not missing while there are none.
	Waits bool
	// Uncounted is set where the number of pods is only a guess.
	Uncounted bool
	// Note tells a user what the template leaves out.
	Note string
	// Source is the template before it was decoded, in which a misspelt field can still be seen.
	Source map[string]any

	// unnamed is set where the description does not know the name of the first container.
	unnamed bool
	// size is the length of the set in JSON.
	size int
}

// setFields are those of an entry of a description's pods.
var setFields = []string{"each", "name", "replicas", "idle", "template", "sidecars", "claims", "selector", "order", "batch", "together", "certain", "waits", "note"}

// yielded is an entry of a description's pods, with its expressions worked out.
type yielded struct {
	// Name tells the sets of one object apart.
	Name string `json:"name"`
	// Replicas is the number of pods. The default is 1.
	Replicas *int32 `json:"replicas"`
	// Idle is true while the set has no pods, because it is suspended or finished.
	Idle bool `json:"idle"`
	// Template is the pod template, and the only field that is required.
	Template v1.PodTemplateSpec `json:"template"`
	// Sidecars are containers that the operator adds.
	Sidecars []v1.Container `json:"sidecars"`
	// Claims are the volume claims that each pod gets.
	Claims []v1.PersistentVolumeClaim `json:"claims"`
	// Selector has the labels that pick the set's pods among those below the object.
	Selector string `json:"selector"`
	// Order is how pods are replaced: DeleteFirst, CreateFirst or, by default, OnDelete.
	Order string `json:"order"`
	// Batch is how many pods are replaced at once. The default is 1.
	Batch *intstr.IntOrString `json:"batch"`
	// Together is true for the sets that are all replaced when one of them changes.
	Together bool `json:"together"`
	// Waits is true if the pods come only after others, so that "why" does not report them as missing.
	Waits bool `json:"waits"`
	// Certain is true if the operator is sure to follow Order. Only then may the guard deny an update.
	Certain bool `json:"certain"`
	// Note is what "fit" says is left out.
	Note string `json:"note"`
}

// firstContainer is the name of a container that has none, until a live pod shows the true one.
const firstContainer = "main"

func newSet(object *unstructured.Unstructured, fields map[string]any) (*Set, error) {
	set, err := decodeSet(object, fields)
	if err != nil {
		template, _ := fields["template"].(map[string]any)
		part, _ := fields["name"].(string)
		return nil, &SetError{Part: part, Source: template, Err: err}
	}
	return set, nil
}

// SetError is a mistake in one set of pods.
type SetError struct {
	Part string
	// Source is as in Set, and may be nil.
	Source map[string]any
	Err    error
}

func (e *SetError) Error() string {
	if e.Part == "" {
		return e.Err.Error()
	}
	return e.Part + ": " + e.Err.Error()
}

func decodeSet(object *unstructured.Unstructured, fields map[string]any) (*Set, error) {
	text, err := json.Marshal(fields)
	if err != nil {
		return nil, err
	}
	var y yielded
	if err := quantities.Unmarshal(text, &y); err != nil {
		if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			return nil, fmt.Errorf("%s: cannot be the %s", wrong.Field, wrong.Value)
		}
		return nil, err
	}
	s := &Set{Part: y.Name, Certain: y.Certain, Together: y.Together, Waits: y.Waits, size: len(text), Note: y.Note, Workload: &workload.Workload{
		Kind: workload.Operated, Custom: object.GroupVersionKind(), Name: cmp.Or(object.GetName(), object.GetGenerateName()), UID: object.GetUID(),
		Replicas: ptr.Deref(y.Replicas, 1), Claims: y.Claims,
	}}
	s.Source, _ = fields["template"].(map[string]any)
	switch {
	case s.Replicas < 0:
		return nil, errors.New("replicas: cannot be negative")
	case len(y.Template.Spec.Containers) == 0:
		return nil, errors.New("template: has no containers")
	}
	if y.Idle {
		s.Replicas, s.Suspended = 0, s.Replicas
	}
	if s.Plan, err = planOf(y.Order, ptr.Deref(y.Batch, intstr.FromInt32(1))); err != nil {
		return nil, err
	}
	if s.Selector, err = labels.Parse(y.Selector); err != nil {
		return nil, fmt.Errorf("selector: %w", err)
	}

	template := &v1.PodTemplate{Template: y.Template}
	s.Template = &template.Template
	s.Template.Spec.Containers = append(s.Template.Spec.Containers, y.Sidecars...)
	if first := &s.Template.Spec.Containers[0]; first.Name == "" {
		first.Name, s.unnamed = firstContainer, true
	}
	// The operator adds these labels, and affinity often selects by them.
	requirements, _ := s.Selector.Requirements()
	for _, r := range requirements {
		if r.Operator() == selection.Equals || r.Operator() == selection.DoubleEquals {
			s.Template.Labels = labels.Merge(s.Template.Labels, labels.Set{r.Key(): r.ValuesUnsorted()[0]})
		}
	}
	coredefaults.SetObjectDefaults_PodTemplate(template)
	return s, nil
}

func planOf(order string, batch intstr.IntOrString) (workload.Plan, error) {
	if n, err := intstr.GetScaledValueFromIntOrPercent(&batch, 100, true); err != nil || n < 1 {
		return workload.Plan{}, fmt.Errorf("batch: must be a positive number or percentage, not %q", batch.String())
	}
	switch order {
	case "", "OnDelete":
		return workload.Plan{Strategy: workload.OnDelete}, nil
	case "DeleteFirst":
		return workload.Plan{Strategy: workload.Rolling, Unavailable: batch}, nil
	case "CreateFirst":
		return workload.Plan{Strategy: workload.Rolling, Surge: batch}, nil
	}
	return workload.Plan{}, fmt.Errorf("order: must be DeleteFirst, CreateFirst or OnDelete, not %q", order)
}

// Named returns nil if no set is that part.
func Named(sets []*Set, part string) *Set {
	if i := slices.IndexFunc(sets, func(s *Set) bool { return s.Part == part }); i >= 0 {
		return sets[i]
	}
	return nil
}

// Selects tells whether a pod that descends from the set's object is one of its own.
func (s *Set) Selects(pod *v1.Pod) bool { return s.Selector.Matches(labels.Set(pod.Labels)) }

// Resemble takes the name of the first container from one of the set's pods, if the description left that out.
func (s *Set) Resemble(pod *v1.Pod) {
	if s.unnamed && len(pod.Spec.Containers) > 0 {
		s.Template.Spec.Containers[0].Name, s.unnamed = pod.Spec.Containers[0].Name, false
	}
}

// Title names the set within its kind.
func (s *Set) Title() string {
	if s.Part == "" {
		return s.Name
	}
	return fmt.Sprintf("%s (%s)", s.Name, s.Part)
}
