package guard

import (
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"headroom.internal/headroom/internal/state/nodes"
)

// trim drops what no check reads from the objects that the checks share.
func trim(object any) (any, error) {
	switch o := object.(type) {
	case *v1.Pod:
		trimPod(o)
	case *v1.Namespace:
		o.ManagedFields, o.Annotations = nil, nil
	case *v1.Node:
		o.ManagedFields, o.Annotations, o.Status.Images = nil, nil, nil
	}
	return object, nil
}

// trimPod drops the bulky parts that bear on neither quota nor a node's room.
func trimPod(pod *v1.Pod) {
	nodes.Compact(pod)
	pod.Spec.Tolerations, pod.Spec.EphemeralContainers, pod.Spec.ImagePullSecrets = nil, nil, nil
	pod.Status.PodIPs, pod.Status.HostIPs, pod.Status.EphemeralContainerStatuses = nil, nil, nil
	pod.Status.Conditions = slices.Clone(slices.DeleteFunc(pod.Status.Conditions, func(c v1.PodCondition) bool {
		return c.Type == v1.PodInitialized || c.Type == v1.ContainersReady
	}))
	maps.DeleteFunc(pod.Annotations, func(key, _ string) bool { return !strings.HasPrefix(key, "kubernetes.io/config.") })
	pod.Spec.Volumes = slices.Clone(slices.DeleteFunc(pod.Spec.Volumes, func(v v1.Volume) bool { return v.Ephemeral == nil && v.PersistentVolumeClaim == nil }))
	for c := range podutil.ContainerIter(&pod.Spec, podutil.AllContainers) {
		*c = v1.Container{Name: c.Name, Resources: c.Resources, Ports: c.Ports, RestartPolicy: c.RestartPolicy}
	}
	for _, statuses := range [...][]v1.ContainerStatus{pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses} {
		for i := range statuses {
			s := &statuses[i]
			s.Image, s.ImageID, s.VolumeMounts, s.User = "", "", nil, nil
		}
	}
}
