package placement

import (
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"

	"headroom.internal/headroom/internal/cli/source"
)

// The filters read through informers. Ours are never started: their stores are filled from paged lists,
// and only with the kinds that the pods in question make a filter look at.

func fill[L runtime.Object](ctx context.Context, c *source.Cluster, read source.Read, list source.Lister[L], informer cache.SharedIndexInformer) bool {
	return source.Each(ctx, c, read, list, metav1.ListOptions{}, func(object runtime.Object) { c.Fail(informer.GetStore().Add(object)) })
}

// loadNamespaces serves the affinity terms that select namespaces by label.
func (s *Simulator) loadNamespaces(ctx context.Context) bool {
	read := source.Read{Resource: "namespaces", Effect: "affinity to other namespaces is not checked"}
	return fill(ctx, s.cluster, read, s.cluster.CoreV1().Namespaces().List, s.informers.Core().V1().Namespaces().Informer())
}

func (s *Simulator) loadVolumes(ctx context.Context) bool {
	c, core, storage := s.cluster, s.informers.Core().V1(), s.informers.Storage().V1()
	read := func(resource string) source.Read {
		return source.Read{Resource: resource, Effect: "volumes are not checked"}
	}
	return fill(ctx, c, read("persistentvolumeclaims"), c.CoreV1().PersistentVolumeClaims("").List, core.PersistentVolumeClaims().Informer()) &&
		fill(ctx, c, read("persistentvolumes"), c.CoreV1().PersistentVolumes().List, core.PersistentVolumes().Informer()) &&
		fill(ctx, c, read("storageclasses"), c.StorageV1().StorageClasses().List, storage.StorageClasses().Informer()) &&
		fill(ctx, c, read("csinodes"), c.StorageV1().CSINodes().List, storage.CSINodes().Informer()) &&
		fill(ctx, c, read("csidrivers"), c.StorageV1().CSIDrivers().List, storage.CSIDrivers().Informer()) &&
		fill(ctx, c, read("csistoragecapacities"), c.StorageV1().CSIStorageCapacities("").List, storage.CSIStorageCapacities().Informer()) &&
		fill(ctx, c, read("volumeattachments"), c.StorageV1().VolumeAttachments().List, storage.VolumeAttachments().Informer())
}

// assumeApplied puts objects that are about to be applied beside those of the cluster. What exists stays as it is.
func (s *Simulator) assumeApplied(objects []runtime.Object) {
	var claims []*v1.PersistentVolumeClaim
	for _, object := range objects {
		switch object := object.(type) {
		case *storagev1.StorageClass:
			s.addNew(s.informers.Storage().V1().StorageClasses().Informer(), object)
		case *v1.PersistentVolume:
			volume := object.DeepCopy()
			volume.Status.Phase = v1.VolumeAvailable
			s.addNew(s.informers.Core().V1().PersistentVolumes().Informer(), volume)
		case *v1.PersistentVolumeClaim:
			claims = append(claims, object)
		case *resourcev1.ResourceClaim:
			s.addDeviceClaim(object.DeepCopy())
		case *resourcev1.ResourceClaimTemplate:
			s.claimTemplates[cache.MetaObjectToName(object)] = object
		}
	}
	// Claims come last, as they may bind to the volumes and name the classes above.
	for _, claim := range claims {
		s.AddVolumeClaim(claim)
	}
}

func (s *Simulator) addNew(informer cache.SharedIndexInformer, object metav1.Object) {
	if !exists(informer, object) {
		s.invent(object)
		s.cluster.Fail(informer.GetStore().Add(object))
	}
}

func exists(informer cache.SharedIndexInformer, object metav1.Object) bool {
	_, found, _ := informer.GetStore().GetByKey(cache.MetaObjectToName(object).String()) // A store in memory never fails.
	return found
}

// hasDisk tells whether a volume could tie a pod to a node, or count towards a node's limit of volumes.
func hasDisk(volume v1.Volume) bool {
	return volume.ConfigMap == nil && volume.Secret == nil && volume.Projected == nil &&
		volume.DownwardAPI == nil && volume.EmptyDir == nil && volume.HostPath == nil && volume.Image == nil
}

func usesDisks(pod *v1.Pod) bool { return slices.ContainsFunc(pod.Spec.Volumes, hasDisk) }
