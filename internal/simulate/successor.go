package simulate

import (
	"maps"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Successor returns the pod that a controller would make in place of one that is evicted. It has no node.
func (s *Simulator) Successor(pod *v1.Pod) *v1.Pod {
	if s.successors[pod.UID] == nil {
		// Another name keeps its own claims apart from those of the old pod.
		next := &v1.Pod{Spec: pod.Spec, ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name + "-next",
			Labels: pod.Labels, Annotations: pod.Annotations, OwnerReferences: pod.OwnerReferences}}
		next.Spec.NodeName = ""
		s.Create(next)
		s.addController(pod)
		s.successors[pod.UID] = next
	}
	return s.successors[pod.UID]
}

// addController lets the stock scores spread the pods of a ReplicaSet or StatefulSet, as they do unasked. All that they
// read of it is the selector, for which the labels that its pods share can stand.
func (s *Simulator) addController(pod *v1.Pod) {
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil {
		return
	}
	meta, selector := metav1.ObjectMeta{Namespace: pod.Namespace, Name: owner.Name}, &metav1.LabelSelector{MatchLabels: maps.Clone(pod.Labels)}
	switch apps := s.informers.Apps().V1(); owner.Kind {
	case "ReplicaSet":
		s.addNew(apps.ReplicaSets().Informer(), &appsv1.ReplicaSet{ObjectMeta: meta, Spec: appsv1.ReplicaSetSpec{Selector: selector}})
	case "StatefulSet":
		for _, own := range []string{appsv1.StatefulSetPodNameLabel, appsv1.PodIndexLabel, appsv1.ControllerRevisionHashLabelKey} {
			delete(selector.MatchLabels, own)
		}
		s.addNew(apps.StatefulSets().Informer(), &appsv1.StatefulSet{ObjectMeta: meta, Spec: appsv1.StatefulSetSpec{Selector: selector}})
	}
}
