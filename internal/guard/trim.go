package guard

import (
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"headroom.internal/headroom/internal/model/rollout"
)

// summary stands in the cache for a workload, a revision or a volume claim.
type summary struct {
	metav1.ObjectMeta
	workload *rollout.Workload
	revision *rollout.Revision
}

// trim turns an object into what the caches keep of it. It may be given its own result again.
func trim(object any) (any, error) {
	switch o := object.(type) {
	case *v1.Pod:
		return rollout.NewPod(trimPod(o)), nil
	case *v1.Node:
		o.ManagedFields, o.Annotations, o.Status.Images = nil, nil, nil
	case *appsv1.Deployment, *appsv1.StatefulSet, *appsv1.ReplicaSet, *appsv1.ControllerRevision, *v1.PersistentVolumeClaim:
		meta := o.(metav1.Object)
		// A workload's template keeps the whole object alive.
		meta.SetManagedFields(nil)
		meta.SetAnnotations(nil)
		s := &summary{revision: rollout.RevisionOf(o.(runtime.Object)), ObjectMeta: metav1.ObjectMeta{
			Namespace: meta.GetNamespace(), Name: meta.GetName(), UID: meta.GetUID(), ResourceVersion: meta.GetResourceVersion(),
		}}
		if s.revision == nil {
			s.workload, s.OwnerReferences = rollout.WorkloadOf(o.(runtime.Object)), meta.GetOwnerReferences()
		}
		return s, nil
	}
	return object, nil
}

// trimPod drops the bulky parts that bear on neither quota nor a node's room.
func trimPod(pod *v1.Pod) *v1.Pod {
	pod.ManagedFields, pod.Spec.Tolerations, pod.Spec.EphemeralContainers = nil, nil, nil
	maps.DeleteFunc(pod.Annotations, func(key, _ string) bool { return !strings.HasPrefix(key, "kubernetes.io/config.") })
	pod.Spec.Volumes = slices.Clone(slices.DeleteFunc(pod.Spec.Volumes, func(v v1.Volume) bool { return v.Ephemeral == nil }))
	for c := range podutil.ContainerIter(&pod.Spec, podutil.AllContainers) {
		*c = v1.Container{Name: c.Name, Resources: c.Resources, Ports: c.Ports, RestartPolicy: c.RestartPolicy}
	}
	return pod
}
