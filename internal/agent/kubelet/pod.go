package kubelet

import (
	"encoding/json"
	"errors"
	"io"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	resourcehelper "k8s.io/component-helpers/resource"

	"headroom.internal/headroom/pkg/apis/nodefacts/v1alpha1"
)

// sourceAnnotation is set by the kubelet on every pod. Importing upstream's constant would link the scheduling API into the agent.
const sourceAnnotation = "kubernetes.io/config.source"

// Pod is what the agent keeps of a pod that the kubelet has been given, whether or not it admitted it.
type Pod struct {
	UID  types.UID
	Name types.NamespacedName
	// Static pods come from a file or a URL.
	Static bool
	// Judged pods have been admitted or rejected.
	Judged bool
	// Ended pods have a terminal phase and no running container. The phase alone is set when an eviction begins,
	// and the pod keeps what it holds until its containers have stopped.
	Ended     bool
	Requests  v1.ResourceList
	HostPorts []v1alpha1.HostPort
}

func summarize(pod *v1.Pod, podLevelResources bool) Pod {
	source := pod.Annotations[sourceAnnotation]
	summary := Pod{
		UID:      pod.UID,
		Name:     types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name},
		Static:   source != "" && source != "api",
		Judged:   pod.Status.StartTime != nil,
		Ended:    hasEnded(&pod.Status),
		Requests: resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{SkipPodLevelResources: !podLevelResources}),
	}
	for _, c := range pod.Spec.InitContainers {
		if c.RestartPolicy != nil && *c.RestartPolicy == v1.ContainerRestartPolicyAlways {
			summary.addHostPorts(c.Ports)
		}
	}
	for _, c := range pod.Spec.Containers {
		summary.addHostPorts(c.Ports)
	}
	return summary
}

func hasEnded(status *v1.PodStatus) bool {
	running := func(c v1.ContainerStatus) bool { return c.State.Running != nil }
	return (status.Phase == v1.PodFailed || status.Phase == v1.PodSucceeded) &&
		!slices.ContainsFunc(status.InitContainerStatuses, running) && !slices.ContainsFunc(status.ContainerStatuses, running)
}

func (p *Pod) addHostPorts(ports []v1.ContainerPort) {
	for _, port := range ports {
		if port.HostPort > 0 {
			p.HostPorts = append(p.HostPorts, v1alpha1.HostPort{IP: port.HostIP, Protocol: port.Protocol, Port: port.HostPort})
		}
	}
}

var errNotPodList = errors.New("the answer is not a list of pods")

// parsePodList decodes one pod at a time, since a full node's list would take more memory than the rest of the agent.
func parsePodList(body io.Reader, podLevelResources bool) ([]Pod, error) {
	decoder := json.NewDecoder(body)
	if token, err := decoder.Token(); token != json.Delim('{') {
		return nil, errors.Join(errNotPodList, err)
	}
	for {
		key, err := decoder.Token()
		if err != nil || key == json.Delim('}') {
			return nil, errors.Join(errNotPodList, err)
		}
		if key == "items" {
			break
		}
		if err := decoder.Decode(new(json.RawMessage)); err != nil {
			return nil, err
		}
	}
	switch token, err := decoder.Token(); {
	case err == nil && token == nil:
		return nil, nil
	case token != json.Delim('['):
		return nil, errors.Join(errNotPodList, err)
	}
	var pods []Pod
	for decoder.More() {
		var pod v1.Pod
		if err := decoder.Decode(&pod); err != nil {
			return nil, err
		}
		pods = append(pods, summarize(&pod, podLevelResources))
	}
	// More is also false where the answer breaks off.
	if token, err := decoder.Token(); token != json.Delim(']') {
		return nil, errors.Join(errNotPodList, err)
	}
	return pods, nil
}
