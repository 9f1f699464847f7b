package v1alpha1

import (
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// NodeFacts is what only a node knows about the pods that its kubelet would admit. It has its Node's name.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,path=nodefacts,singular=nodefacts
// +kubebuilder:printcolumn:name="Topology",type=string,JSONPath=`.spec.kubelet.topologyManagerPolicy`
// +kubebuilder:printcolumn:name="Scope",type=string,JSONPath=`.spec.kubelet.topologyManagerScope`
// +kubebuilder:printcolumn:name="CPU",type=string,JSONPath=`.spec.kubelet.cpuManagerPolicy`
// +kubebuilder:printcolumn:name="Memory",type=string,JSONPath=`.spec.kubelet.memoryManagerPolicy`
// +kubebuilder:printcolumn:name="Reserved CPUs",type=string,JSONPath=`.spec.kubelet.reservedCPUs`
// +kubebuilder:printcolumn:name="AppArmor",type=boolean,JSONPath=`.spec.appArmor`,priority=1
// +kubebuilder:printcolumn:name="Unsafe sysctls",type=string,JSONPath=`.spec.kubelet.allowedUnsafeSysctls`,priority=1
// +kubebuilder:printcolumn:name="Version",type=string,JSONPath=`.spec.kubelet.version`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type NodeFacts struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec NodeFactsSpec `json:"spec"`
}

// NodeFactsList is a list of NodeFacts.
//
// +kubebuilder:object:root=true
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
	// +kubebuilder:validation:MaxItems=1024
	// +listType=map
	// +listMapKey=id
	Zones []Zone `json:"zones,omitempty"`
	// Devices are the resources that device plugins have registered.
	// +kubebuilder:validation:MaxItems=1024
	// +listType=map
	// +listMapKey=resource
	Devices []DevicePool `json:"devices,omitempty"`
	// Pods are the active pods that hold exclusive CPUs, pinned memory or devices.
	// +kubebuilder:validation:MaxItems=4096
	Pods []PodHolding `json:"pods,omitempty"`
	// StaticPods are the admitted static pods, with or without a mirror in the API.
	// +kubebuilder:validation:MaxItems=1024
	StaticPods []StaticPod `json:"staticPods,omitempty"`
	// MemoryLedger is present when Pods do not tell what each zone has left, as when pinned memory spans zones.
	MemoryLedger *MemoryLedger `json:"memoryLedger,omitempty"`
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
	// +kubebuilder:validation:Pattern=`^([0-9]{1,5}(-[0-9]{1,5})?(,[0-9]{1,5}(-[0-9]{1,5})?)*)?$`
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
	// +kubebuilder:validation:Minimum=0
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
	// +kubebuilder:validation:Pattern=`^([0-9]{1,5}(-[0-9]{1,5})?(,[0-9]{1,5}(-[0-9]{1,5})?)*)?$`
	CPUs   string `json:"cpus"`
	Socket int32  `json:"socket"`
	// UncoreCache is the ID of its last-level cache, if the machine reports one.
	UncoreCache *int32 `json:"uncoreCache,omitempty"`
}

// ZoneMemory is one kind of memory in one zone, in bytes.
type ZoneMemory struct {
	Resource v1.ResourceName `json:"resource"`
	// +kubebuilder:validation:Minimum=0
	Total int64 `json:"total"`
	// Allocatable is what the static memory manager may pin.
	// +kubebuilder:validation:Minimum=0
	Allocatable int64 `json:"allocatable"`
	// TakenByHost is hugepages in use beyond what pods asked for. The kubelet does not count them.
	// +kubebuilder:validation:Minimum=0
	TakenByHost int64 `json:"takenByHost,omitempty"`
}

// DevicePool is the devices of one extended resource.
type DevicePool struct {
	Resource v1.ResourceName `json:"resource"`
	Groups   []DeviceGroup   `json:"groups,omitempty"`
	// Unplaced counts unhealthy devices whose zones the kubelet does not reveal.
	// +kubebuilder:validation:Minimum=0
	Unplaced int32 `json:"unplaced,omitempty"`
}

// DeviceGroup counts the devices, free or busy, that lie in the same zones.
type DeviceGroup struct {
	// Zones is empty for devices that report none.
	Zones []int32 `json:"zones,omitempty"`
	// +kubebuilder:validation:Minimum=0
	Healthy int32 `json:"healthy"`
	// +kubebuilder:validation:Minimum=0
	Unhealthy int32 `json:"unhealthy,omitempty"`
}

// PodHolding is what the containers of one pod hold, init containers included, each thing counted once.
type PodHolding struct {
	UID types.UID `json:"uid"`
	// CPUs are its exclusive CPUs, such as "2-3,10-11".
	// +kubebuilder:validation:Pattern=`^([0-9]{1,5}(-[0-9]{1,5})?(,[0-9]{1,5}(-[0-9]{1,5})?)*)?$`
	CPUs    string        `json:"cpus,omitempty"`
	Memory  []MemoryBlock `json:"memory,omitempty"`
	Devices []HeldDevices `json:"devices,omitempty"`
}

// MemoryBlock is memory pinned for one container, or for the whole pod if Container is empty.
// A block of no bytes still ties its zones into a group.
type MemoryBlock struct {
	Container string          `json:"container"`
	Resource  v1.ResourceName `json:"resource"`
	// +kubebuilder:validation:MinItems=1
	Zones []int32 `json:"zones"`
	// +kubebuilder:validation:Minimum=0
	Bytes int64 `json:"bytes"`
}

// MemoryLedger is the memory manager's own books, which depend on the order in which pods came and went.
type MemoryLedger struct {
	// Zones are in the order of the node's Zones.
	Zones []ZoneLedger `json:"zones"`
	// Ended are blocks that the books still count and no active pod holds. The next admission frees them.
	Ended []MemoryBlock `json:"ended,omitempty"`
}

// ZoneLedger is the memory manager's entry for one zone.
type ZoneLedger struct {
	// Group is the only set of zones as which this one is offered while a block lies in it.
	Group []int32 `json:"group,omitempty"`
	// Pinned is the bytes that are handed out, by resource.
	Pinned map[v1.ResourceName]int64 `json:"pinned,omitempty"`
}

// HeldDevices counts the devices that a pod holds of one DeviceGroup.
type HeldDevices struct {
	Resource v1.ResourceName `json:"resource"`
	Zones    []int32         `json:"zones,omitempty"`
	// +kubebuilder:validation:Minimum=0
	Healthy int32 `json:"healthy"`
	// +kubebuilder:validation:Minimum=0
	Unhealthy int32 `json:"unhealthy,omitempty"`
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
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=65535
	Port int32 `json:"port"`
}
