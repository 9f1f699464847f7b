package lessons

import (
	"slices"
	"strings"
	"sync"

	v1 "k8s.io/api/core/v1"
	utilsysctl "k8s.io/component-helpers/node/util/sysctl"

	"headroom.internal/headroom/internal/model/resources"
)

// Pod is a pod prepared for being compared with lessons. It is safe for concurrent use.
type Pod struct {
	object   *v1.Pod
	requests resources.Amounts
	shapes   [aspects]func() uint64
	// deviceKinds are sorted, and set only by WithDevices.
	deviceKinds []DeviceKind
}

// NewPod prepares a pod.
func NewPod(pod *v1.Pod) *Pod {
	p := &Pod{object: pod, requests: resources.Of(pod)}
	for a := range aspects {
		p.shapes[a] = sync.OnceValue(func() uint64 { return shapeOf(pod, a).hash() })
	}
	return p
}

func (p *Pod) guaranteed() bool { return p.object.Status.QOSClass == v1.PodQOSGuaranteed }

func (p *Pod) setsSysctl(name string) bool {
	security := p.object.Spec.SecurityContext
	return security != nil && slices.ContainsFunc(security.Sysctls, func(s v1.Sysctl) bool { return utilsysctl.NormalizeName(s.Name) == name })
}

// devices are the extended resources that the pod names, even with a quantity of zero.
func (p *Pod) devices() []v1.ResourceName {
	return slices.DeleteFunc(p.requests.Names(), func(name v1.ResourceName) bool { return !strings.Contains(string(name), "/") })
}

func (p *Pod) hasWholeCPUs() bool {
	return slices.ContainsFunc(containersOf(p.object), func(c v1.Container) bool {
		milli := c.Resources.Requests.Cpu().MilliValue()
		return milli > 0 && milli%1000 == 0
	})
}

func containersOf(pod *v1.Pod) []v1.Container {
	return slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers)
}

func hostPortsOf(pod *v1.Pod) []v1.ContainerPort {
	var taken []v1.ContainerPort
	for _, container := range containersOf(pod) {
		for _, port := range container.Ports {
			if port.HostPort > 0 {
				taken = append(taken, v1.ContainerPort{HostIP: port.HostIP, Protocol: port.Protocol, HostPort: port.HostPort})
			}
		}
	}
	return taken
}
