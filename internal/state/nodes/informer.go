package nodes

import (
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"headroom.internal/headroom/internal/model/admission"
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

const (
	byNode       = "headroom.nodeName"
	byNomination = "headroom.nominatedNodeName"
	bySuccession = "headroom.succession"
	// anyNode is the key under which the index of nominations has all its pods.
	anyNode = ""
)

func nodeOfPod(object any) ([]string, error) {
	if pod := object.(*v1.Pod); pod.Spec.NodeName != "" && !podutil.IsPodTerminal(pod) {
		return []string{pod.Spec.NodeName}, nil
	}
	return nil, nil
}

func nominationKeys(object any) ([]string, error) {
	if node := admission.NominatedTo(object.(*v1.Pod)); node != "" {
		return []string{node, anyNode}, nil
	}
	return nil, nil
}

func successionOfUnbound(object any) ([]string, error) {
	if pod := object.(*v1.Pod); pod.Spec.NodeName == "" && !admission.Terminating(pod) && len(pod.OwnerReferences) > 0 {
		return []string{admission.Succession(pod)}, nil
	}
	return nil, nil
}

func (s *State) indexed(index, key string) []*v1.Pod {
	objects, _ := s.pods.ByIndex(index, key) // Fails only on an unknown index.
	pods := make([]*v1.Pod, len(objects))
	for i, object := range objects {
		pods[i] = object.(*v1.Pod)
	}
	return pods
}
