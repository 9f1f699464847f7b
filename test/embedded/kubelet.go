package embedded

import (
	"fmt"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.internal/headroom/internal/model/numa"
	"headroom.internal/headroom/pkg/apis/nodefacts/v1alpha1"
)

// Admit adds a pod to a node's facts, with what the model says that the kubelet would give it.
func Admit(facts *v1alpha1.NodeFacts, pod *v1.Pod) (numa.Landing, error) {
	node, err := numa.FromFacts(&facts.Spec)
	if err != nil {
		return numa.Landing{}, err
	}
	var residents []*v1.Pod
	for _, holding := range facts.Spec.Pods {
		residents = append(residents, &v1.Pod{ObjectMeta: metav1.ObjectMeta{UID: holding.UID}})
	}
	view, asks := node.With(residents), numa.NewPod(pod)
	for way := range view.Ways(asks) {
		if way.Refusal.Cause != "" {
			return numa.Landing{}, fmt.Errorf("%s would be rejected: %s", pod.Name, way.Refusal.Detail(facts.Name))
		}
		way.Holding.UID = pod.UID
		facts.Spec.Pods = append(facts.Spec.Pods, way.Holding)
		break
	}
	return view.Place(asks), nil
}
