package cluster

import (
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/informers"
	appslisters "k8s.io/client-go/listers/apps/v1"
	"k8s.io/utils/ptr"
)

// desiredReplicas is where the Deployment controller notes, on a ReplicaSet, how many pods its Deployment wants.
const desiredReplicas = "deployment.kubernetes.io/desired-replicas"

// expectsReplacement tells a restart from a scale-down, by the two kinds of owner that every scheduler watches.
// Of any other owner nothing is known, so a replacement is expected.
func expectsReplacement(factory informers.SharedInformerFactory) func(*v1.Pod) bool {
	statefulSets, replicaSets := factory.Apps().V1().StatefulSets().Lister(), factory.Apps().V1().ReplicaSets().Lister()
	return func(pod *v1.Pod) bool {
		owner := metav1.GetControllerOfNoCopy(pod)
		switch {
		case owner.APIVersion != appsv1.SchemeGroupVersion.String():
		case owner.Kind == "StatefulSet":
			set, err := statefulSets.StatefulSets(pod.Namespace).Get(owner.Name)
			return err == nil && set.DeletionTimestamp == nil && wantsOrdinal(set, pod.Name)
		case owner.Kind == "ReplicaSet":
			return betweenRevisions(replicaSets.ReplicaSets(pod.Namespace), owner.Name)
		}
		return true
	}
}

func wantsOrdinal(set *appsv1.StatefulSet, pod string) bool {
	ordinal, err := strconv.ParseInt(strings.TrimPrefix(pod, set.Name+"-"), 10, 32)
	if set.Spec.Ordinals != nil {
		ordinal -= int64(set.Spec.Ordinals.Start)
	}
	return err == nil && ordinal >= 0 && ordinal < int64(ptr.Deref(set.Spec.Replicas, 1))
}

// betweenRevisions tells whether a Deployment has scaled an old ReplicaSet down, and has yet to scale the new one up.
func betweenRevisions(sets appslisters.ReplicaSetNamespaceLister, name string) bool {
	old, err := sets.Get(name)
	if err != nil || old.DeletionTimestamp != nil {
		return false
	}
	deployment := metav1.GetControllerOfNoCopy(old)
	missing, err := strconv.Atoi(old.Annotations[desiredReplicas])
	if deployment == nil || err != nil {
		return false
	}
	all, _ := sets.List(labels.Everything()) // A lister of a store cannot fail.
	for _, set := range all {
		if owner := metav1.GetControllerOfNoCopy(set); owner != nil && owner.UID == deployment.UID {
			// The status of a ReplicaSet that was scaled down may still count the pod that has just gone.
			missing -= int(min(set.Status.Replicas, ptr.Deref(set.Spec.Replicas, 1)))
		}
	}
	return missing > 0
}
