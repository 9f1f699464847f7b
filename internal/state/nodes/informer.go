package nodes

import (
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
)

// Changes adapts a typed function to an informer. It passes nil for the side that does not exist, and
// splits an update that replaced an object by another of the same name, as a relist can report it.
func Changes[T metav1.Object](changed func(before, after T)) cache.ResourceEventHandler {
	var none T
	return cache.ResourceEventHandlerFuncs{
		AddFunc: func(object any) { changed(none, object.(T)) },
		UpdateFunc: func(oldObject, newObject any) {
			before, after := oldObject.(T), newObject.(T)
			if before.GetUID() != after.GetUID() {
				changed(before, none)
				before = none
			}
			changed(before, after)
		},
		DeleteFunc: func(object any) {
			if tombstone, ok := object.(cache.DeletedFinalStateUnknown); ok {
				object = tombstone.Obj
			}
			if before, ok := object.(T); ok {
				changed(before, none)
			}
		},
	}
}

func nodeOfPod(object any) ([]string, error) {
	if node := object.(*v1.Pod).Spec.NodeName; node != "" {
		return []string{node}, nil
	}
	return nil, nil
}
