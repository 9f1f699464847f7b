package scaleup

import (
	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/model/scaleup"
)

// marks is the index of the pods and nodes that this package has made or written to. The others are its keys.
const (
	marks = "headroom.scaleUp"

	placeholders = "placeholder"
	told         = "told"
	protected    = "protected"
	labelled     = "labelled"
)

func podMarks(object any) (keys []string, _ error) {
	pod := object.(*v1.Pod)
	if scaleup.IsPlaceholder(pod) {
		keys = append(keys, placeholders)
	}
	if scaleup.StoryOf(pod).Stage != "" {
		keys = append(keys, told)
	}
	if pod.Annotations[names.ProtectedAnnotation] != "" {
		keys = append(keys, protected)
	}
	return keys, nil
}

func nodeMarks(object any) ([]string, error) {
	if _, has := object.(*v1.Node).Labels[names.NodeIDLabel]; has {
		return []string{labelled}, nil
	}
	return nil, nil
}

func marked[T *v1.Pod | *v1.Node](indexer cache.Indexer, key string) []T {
	objects, _ := indexer.ByIndex(marks, key) // Fails only on an unknown index.
	typed := make([]T, len(objects))
	for i, object := range objects {
		typed[i] = object.(T)
	}
	return typed
}

// cached returns nil if there is no such object.
func cached[T *v1.Pod | *v1.Node](indexer cache.Indexer, namespace, name string) T {
	object, _, _ := indexer.GetByKey(cache.NewObjectName(namespace, name).String()) // A store in memory never fails.
	typed, _ := object.(T)
	return typed
}

// waitingOwner returns a placeholder's pod, or nil if that no longer waits for a node.
func (a *Asker) waitingOwner(placeholder *v1.Pod) *v1.Pod {
	name, uid := scaleup.Owner(placeholder)
	if pod := cached[*v1.Pod](a.pods, name.Namespace, name.Name); pod != nil && pod.UID == uid && waits(pod) {
		return pod
	}
	return nil
}

func waits(pod *v1.Pod) bool { return pod.Spec.NodeName == "" && pod.DeletionTimestamp == nil }
