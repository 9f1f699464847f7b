package v1alpha1

import (
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// NodeFacts is what only a node knows about the pods that its kubelet would admit. It has its Node's name.
type NodeFacts struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec NodeFactsSpec `json:"spec"`
}

// NodeFactsList is a list of NodeFacts.
type NodeFactsList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []NodeFacts `json:"items"`
}

// NodeFactsSpec is one consistent reading of a node.
type NodeFactsSpec struct {
	Kubelet KubeletSettings `json:"kubelet"`
	// AppArmor tells whether the host enforces AppArmor. It is absent when the agent cannot tell.
	AppArmor *bool `json:"appArmor,omitempty"`
	// Zones are the machine's NUMA nodes, by ascending ID.
	Zones []Zone `json:"zones,omitempty"`
	// Devices are the resources that device plugins have registered.
	Devices []DevicePool `json:"devices,omitempty"`
	// Pods are the active pods that hold exclusive CPUs, pinned memory or devices.
	Pods []PodHolding `json:"pods,omitempty"`
	// StaticPods are the admitted static pods, with or without a mirror in the API.
	StaticPods []StaticPod `json:"staticPods,omitempty"`
}

// KubeletSettings are the effective settings that bear on admission.
type KubeletSettings struct {
	// Version is the kubelet's release, such as v1.37.2.
	Version                      string            `json:"version,omitempty"`
	TopologyManagerPolicy        string            `json:"topologyManagerPolicy"`
	TopologyManagerScope         string            `json:"topologyManagerScope"`
	TopologyManagerPolicyOptions map[string]string `json:"topologyManagerPolicyOptions,omitempty"`
	CPUManagerPolicy             string            `json:"cpuManagerPolicy"`
	CPUManagerPolicyOptions      map[string]string `json:"cpuManagerPolicyOptions,omitempty"`
	// ReservedCPUs are the CPUs that the static policy never hands out, such as "0,4-5".
	ReservedCPUs         string   `json:"reservedCPUs,omitempty"`
	MemoryManagerPolicy  string   `json:"memoryManagerPolicy"`
	AllowedUnsafeSysctls []string `json:"allowedUnsafeSysctls,omitempty"`
	// PodLevelResources is the state of the feature gate of that name.
	PodLevelResources bool `json:"podLevelResources"`
	// PodLevelResourceManagers is the state of the feature gate of that name.
	PodLevelResourceManagers bool `json:"podLevelResourceManagers,omitempty"`
}

// Zone is one NUMA node.
type Zone struct {
	ID    int32  `json:"id"`
	Cores []Core `json:"cores,omitempty"`
	// Distances to every zone, in the order of Zones.
	Distances []int32 `json:"distances,omitempty"`
	// Memory has an entry for ordinary memory and one for each hugepage size.
	Memory []ZoneMemory `json:"memory,omitempty"`
}

// Core is one physical core.
type Core struct {
	// CPUs are its hardware threads, such as "0,8".
	CPUs   string `json:"cpus"`
	Socket int32  `json:"socket"`
	// UncoreCache is the ID of its last-level cache, if the machine reports one.
	UncoreCache *int32 `json:"uncoreCache,omitempty"`
}

// ZoneMemory is one kind of memory in one zone, in bytes.
type ZoneMemory struct {
	Resource v1.ResourceName `json:"resource"`
	Total    int64           `json:"total"`
	// Allocatable is what the static memory manager may pin.
	Allocatable int64 `json:"allocatable"`
	// TakenByHost is hugepages in use beyond what pods asked for. The kubelet does not count them.
	TakenByHost int64 `json:"takenByHost,omitempty"`
}

// DevicePool is the devices of one extended resource.
type DevicePool struct {
	Resource v1.ResourceName `json:"resource"`
	Groups   []DeviceGroup   `json:"groups,omitempty"`
	// Unplaced counts unhealthy devices whose zones the kubelet does not reveal.
	Unplaced int32 `json:"unplaced,omitempty"`
}

// DeviceGroup counts the devices, free or busy, that lie in the same zones.
type DeviceGroup struct {
	// Zones is empty for devices that report none.
	Zones     []int32 `json:"zones,omitempty"`
	Healthy   int32   `json:"healthy"`
	Unhealthy int32   `json:"unhealthy,omitempty"`
}

// PodHolding is what the containers of one pod hold, init containers included, each thing counted once.
type PodHolding struct {
	UID types.UID `json:"uid"`
	// CPUs are its exclusive CPUs, such as "2-3,10-11".
	CPUs    string        `json:"cpus,omitempty"`
	Memory  []MemoryBlock `json:"memory,omitempty"`
	Devices []HeldDevices `json:"devices,omitempty"`
}

// MemoryBlock is memory pinned for one container. A block of no bytes still ties its zones into a group.
type MemoryBlock struct {
	Container string          `json:"container"`
	Resource  v1.ResourceName `json:"resource"`
	Zones     []int32         `json:"zones"`
	Bytes     int64           `json:"bytes"`
}

// HeldDevices counts the devices that a pod holds of one DeviceGroup.
type HeldDevices struct {
	Resource  v1.ResourceName `json:"resource"`
	Zones     []int32         `json:"zones,omitempty"`
	Healthy   int32           `json:"healthy"`
	Unhealthy int32           `json:"unhealthy,omitempty"`
}

// StaticPod is the room that a static pod takes.
type StaticPod struct {
	// UID is the kubelet's own, which a mirror pod carries in its kubernetes.io/config.mirror annotation.
	UID       types.UID       `json:"uid"`
	Namespace string          `json:"namespace"`
	Name      string          `json:"name"`
	Requests  v1.ResourceList `json:"requests,omitempty"`
	HostPorts []HostPort      `json:"hostPorts,omitempty"`
}

// HostPort is a port that a pod takes on its node.
type HostPort struct {
	IP       string      `json:"ip,omitempty"`
	Protocol v1.Protocol `json:"protocol"`
	Port     int32       `json:"port"`
}
