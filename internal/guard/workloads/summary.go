package workloads

import (
	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"headroom.internal/headroom/internal/model/workload"
)

// summary stands in the cache for a workload, a revision or a volume claim.
type summary struct {
	metav1.ObjectMeta
	workload *workload.Workload
	revision *workload.Revision
	// volume is the one that a claim is bound to. It is empty while the claim is being deleted, since the next pod
	// gets a new claim, which may be bound elsewhere.
	volume string
}

// trim turns an object into what the caches keep of it. It may be given its own result again.
func trim(object any) (any, error) {
	switch o := object.(type) {
	case *appsv1.Deployment, *appsv1.StatefulSet, *appsv1.ReplicaSet, *appsv1.ControllerRevision, *v1.PersistentVolumeClaim:
		meta := o.(metav1.Object)
		// A workload's template keeps the whole object alive.
		meta.SetManagedFields(nil)
		meta.SetAnnotations(nil)
		s := &summary{revision: workload.RevisionOf(o.(runtime.Object)), ObjectMeta: metav1.ObjectMeta{
			Namespace: meta.GetNamespace(), Name: meta.GetName(), UID: meta.GetUID(), ResourceVersion: meta.GetResourceVersion(),
		}}
		if s.revision == nil {
			s.workload, s.OwnerReferences = workload.Of(o.(runtime.Object)), meta.GetOwnerReferences()
		}
		if claim, ok := o.(*v1.PersistentVolumeClaim); ok && claim.DeletionTimestamp == nil {
			s.volume = claim.Spec.VolumeName
		}
		return s, nil
	}
	return object, nil
}
