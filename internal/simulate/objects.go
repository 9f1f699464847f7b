package simulate

import (
	"fmt"

	v1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"
)

// load gives the filters their objects. They read through informers, which here are never started: only their stores are filled.
func (s *Simulator) load(objects []runtime.Object) {
	core, storage, resource := s.informers.Core().V1(), s.informers.Storage().V1(), s.informers.Resource().V1()
	for _, object := range objects {
		var informer cache.SharedIndexInformer
		switch object.(type) {
		case *v1.Namespace:
			informer = core.Namespaces().Informer()
		case *v1.PersistentVolumeClaim:
			informer = core.PersistentVolumeClaims().Informer()
		case *v1.PersistentVolume:
			informer = core.PersistentVolumes().Informer()
		case *storagev1.StorageClass:
			informer = storage.StorageClasses().Informer()
		case *storagev1.CSINode:
			informer = storage.CSINodes().Informer()
		case *storagev1.CSIDriver:
			informer = storage.CSIDrivers().Informer()
		case *storagev1.CSIStorageCapacity:
			informer = storage.CSIStorageCapacities().Informer()
		case *storagev1.VolumeAttachment:
			informer = storage.VolumeAttachments().Informer()
		case *resourcev1.DeviceClass:
			informer = resource.DeviceClasses().Informer()
		case *resourcev1.ResourceSlice:
			informer = resource.ResourceSlices().Informer()
		case *resourcev1.ResourceClaim, *resourcev1.DeviceTaintRule:
			continue // startDevices takes these
		default:
			s.fail(fmt.Errorf("no filter reads a %T", object))
			continue
		}
		s.fail(informer.GetStore().Add(object))
	}
}

func only[T runtime.Object](objects []runtime.Object) (typed []T) {
	for _, object := range objects {
		if object, ok := object.(T); ok {
			typed = append(typed, object)
		}
	}
	return typed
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
		case *nodev1.RuntimeClass:
			s.appliedHandlers[object.Name] = object.Handler
		case *resourcev1.ResourceClaimTemplate:
			s.claimTemplates[cache.MetaObjectToName(object)] = object
		}
	}
	// Claims come last, as they may bind to the volumes and name the classes above.
	for _, claim := range claims {
		s.addVolumeClaim(claim)
	}
}

// runtimeHandler is an admission.RuntimeClasses.
func (s *Simulator) runtimeHandler(class string) (handler string, known bool) {
	if s.findHandler != nil {
		handler, known = s.findHandler(class)
	}
	if !known {
		handler, known = s.appliedHandlers[class]
	}
	return handler, known
}

func (s *Simulator) addNew(informer cache.SharedIndexInformer, object metav1.Object) {
	if !exists(informer, object) {
		s.invent(object)
		s.fail(informer.GetStore().Add(object))
	}
}

func exists(informer cache.SharedIndexInformer, object metav1.Object) bool {
	_, found, _ := informer.GetStore().GetByKey(cache.MetaObjectToName(object).String()) // A store in memory never fails.
	return found
}
