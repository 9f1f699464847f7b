package evict

import (
	"context"
	"fmt"
	"math"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"headroom.internal/headroom/internal/cli/source"
	"headroom.internal/headroom/internal/model/workload"
)

// orderedSet is a StatefulSet that makes a pod only while all those of lower ordinals are ready.
type orderedSet struct {
	*appsv1.StatefulSet
	// firstUnready is the lowest ordinal that has no ready pod.
	firstUnready int
}

// orderedSet returns nil for a pod of any other controller. It is false if that could not be read.
func (r *rules) orderedSet(ctx context.Context, pod *v1.Pod) (*orderedSet, bool) {
	if !controlledBy(pod, appsv1.SchemeGroupVersion.String(), "StatefulSet") {
		return nil, true
	}
	owner := metav1.GetControllerOfNoCopy(pod)
	if set, asked := r.sets[owner.UID]; asked {
		return set, true
	}
	read := source.Read{Resource: "statefulsets", Namespace: pod.Namespace, Effect: "whether they replace an evicted pod is unknown"}
	object, known := source.Get(ctx, r.Cluster, read, r.AppsV1().StatefulSets(pod.Namespace).Get, owner.Name)
	if object == nil || object.Spec.PodManagementPolicy == appsv1.ParallelPodManagement {
		if known {
			r.sets[owner.UID] = nil
		}
		return nil, known
	}
	ready := map[int]bool{}
	options := metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(object.Spec.Selector)}
	read.Resource = "pods"
	known = source.Each(ctx, r.Cluster, read, r.CoreV1().Pods(pod.Namespace).List, options, func(member *v1.Pod) {
		if metav1.IsControlledBy(member, object) && member.DeletionTimestamp == nil && podutil.IsPodReady(member) {
			ready[ordinalOf(member)] = true
		}
	})
	set := &orderedSet{StatefulSet: object}
	if ordinals := object.Spec.Ordinals; ordinals != nil {
		set.firstUnready = int(ordinals.Start)
	}
	for ready[set.firstUnready] {
		set.firstUnready++
	}
	r.sets[owner.UID] = set
	return set, known
}

func ordinalOf(pod *v1.Pod) int {
	if _, n, ok := workload.Ordinal(pod.Name); ok {
		return int(n)
	}
	return math.MaxInt
}

// stalls says why the set would not make the pod again, given the lowest ordinal that has no ready pod.
func (s *orderedSet) stalls(pod *v1.Pod, firstUnready int) string {
	if ordinalOf(pod) <= firstUnready {
		return ""
	}
	return fmt.Sprintf("Its StatefulSet does not make it again until %s-%d is ready.", s.Name, firstUnready)
}
