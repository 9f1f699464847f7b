package manifest

import (
	"errors"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"headroom.internal/headroom/internal/cli/answer"
)

var autoscalerKind = schema.GroupKind{Group: autoscalingv1.GroupName, Kind: "HorizontalPodAutoscaler"}

// Autoscaler is what matters here of a HorizontalPodAutoscaler.
type Autoscaler struct {
	Ref, Target answer.Ref
	Min, Max    int32
}

// NewAutoscaler reads one. Every version of the API has these fields.
func NewAutoscaler(hpa *autoscalingv1.HorizontalPodAutoscaler) Autoscaler {
	target := hpa.Spec.ScaleTargetRef
	return Autoscaler{
		Ref:    answer.Ref{Group: autoscalerKind.Group, Kind: autoscalerKind.Kind, Namespace: hpa.Namespace, Name: hpa.Name},
		Target: answer.Ref{Group: schema.FromAPIVersionAndKind(target.APIVersion, "").Group, Kind: target.Kind, Namespace: hpa.Namespace, Name: target.Name},
		Min:    ptr.Deref(hpa.Spec.MinReplicas, 1), Max: hpa.Spec.MaxReplicas,
	}
}

func (b *Bundle) addAutoscaler(document *unstructured.Unstructured, target destination) []error {
	if err := target.settle(document, false); err != nil {
		return []error{err}
	}
	hpa := &autoscalingv1.HorizontalPodAutoscaler{}
	convert := func(content any) error {
		return runtime.DefaultUnstructuredConverter.FromUnstructured(content.(map[string]any), hpa)
	}
	if convert(document.Object) != nil {
		return []error{locate(nil, document.Object, convert)}
	}
	a := NewAutoscaler(hpa)
	if a.Min < 0 || a.Max < a.Min {
		return []error{errors.New("spec.minReplicas: must be between 0 and spec.maxReplicas")}
	}
	b.Autoscalers = append(b.Autoscalers, a)
	return nil
}
