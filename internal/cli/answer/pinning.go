package answer

// PinningVerdict tells whether pods have CPUs of their own, with their hugepages and devices, in one NUMA zone.
type PinningVerdict string

// The verdicts on pinning.
const (
	Pinned    PinningVerdict = "Pinned"
	NotPinned PinningVerdict = "NotPinned"
	// PartlyPinned means that some pods are not pinned, or that the scheduler may choose a node where they would not be.
	PartlyPinned   PinningVerdict = "PartlyPinned"
	PinningUnknown PinningVerdict = "Unknown"
)

// Pinning tells which of a pod's containers get CPUs of their own, and in which zone.
type Pinning struct {
	Verdict PinningVerdict `json:"verdict"`
	// QoS is the pods' class.
	QoS string `json:"qos"`
	// Sought tells that the pods look meant to be pinned, and Required that --require-pinned covers them.
	// With neither, the text leaves pinning out.
	Sought   bool `json:"sought"`
	Required bool `json:"required,omitempty"`
	// Pods names the first few, for "why".
	Pods []string `json:"pods,omitempty"`
	// Outdated tells that those are of an earlier template than their workload's.
	Outdated   bool                  `json:"outdated,omitempty"`
	Placements List[PinnedPlacement] `json:"placements"`
	Obstacles  List[PinningObstacle] `json:"obstacles"`
}

// PinnedPlacement is the pods whose containers get the same.
type PinnedPlacement struct {
	Count      int                    `json:"count"`
	Nodes      List[string]           `json:"nodes"`
	Containers List[ContainerPinning] `json:"containers"`
}

// ContainerPinning is what one container gets.
type ContainerPinning struct {
	Name string `json:"name"`
	// Role is "init" or "sidecar", and empty for any other container.
	Role string `json:"role,omitempty"`
	// QoS is the class that the container would have as a pod by itself.
	QoS string `json:"qos"`
	// ExclusiveCPUs is zero for a container that shares CPUs.
	ExclusiveCPUs *int `json:"exclusiveCPUs"`
	// PodPool tells that those CPUs are exclusive to the pod, and serve all its containers that have none of their own.
	PodPool bool `json:"podPool,omitempty"`
	// Zones are those of its exclusive CPUs.
	Zones List[int] `json:"zones"`
	// Resources are its memory, hugepages and devices.
	Resources List[PinnedResource] `json:"resources"`
	// Inexact tells that the zones are those of the whole pod, of which the container may use fewer.
	Inexact bool `json:"inexact,omitempty"`
}

// PinnedResource is where a container has one resource.
type PinnedResource struct {
	Name string `json:"name"`
	// Zones is empty if the resource is tied to none, or to none that is known.
	Zones List[int] `json:"zones"`
}

// PinningObstacle is something that keeps pods from being pinned, or from being known to be.
type PinningObstacle struct {
	// Cause is NoLimit, RequestBelowLimit, FractionalCPU, PodLevelResources, CPUManagerPolicy, MemoryManagerPolicy,
	// TopologyManagerPolicy, SplitOverZones, NotGranted, HostPages, UnalignedDevice or Unknown.
	Cause     string `json:"cause"`
	Container string `json:"container,omitempty"`
	// Device is the resource or the claim, with UnalignedDevice.
	Device string `json:"device,omitempty"`
	// Nodes is empty for an obstacle in the pod's own spec.
	Nodes []string `json:"nodes,omitempty"`
	// Elsewhere marks nodes that the scheduler may choose in place of those of the placements.
	Elsewhere bool   `json:"elsewhere,omitempty"`
	Text      string `json:"text"`
}
