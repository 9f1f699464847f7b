// Package refusal says why a kubelet would not admit a pod: first as a value, and only late as text.
package refusal

import v1 "k8s.io/api/core/v1"

// Cause is the rule that a pod fails. Its values are metric labels and appear in JSON output.
type Cause string

// Causes that do not involve the kubelet's resource managers. The others are in zones.go.
const (
	Shortage           Cause = "Shortage"
	HostPort           Cause = "HostPort"
	Pressure           Cause = "Pressure"
	Sysctl             Cause = "Sysctl"
	OperatingSystem    Cause = "OperatingSystem"
	SupplementalGroups Cause = "SupplementalGroups"
	AppArmor           Cause = "AppArmor"
	PodLevelResources  Cause = "PodLevelResources"
	Shutdown           Cause = "Shutdown"
	NodeAffinity       Cause = "NodeAffinity"
	Taint              Cause = "Taint"
	Feature            Cause = "Feature"
	// Promised has no Reason: the kubelet would admit the pod, in the place of one that a scheduler has nominated to the node.
	Promised Cause = "Promised"
	// Restart has no Reason either: the pod would take the room of one that is being replaced.
	Restart Cause = "Restart"
)

// Causes for which a kubelet admits a pod and never starts it. They have no Reason. Their Subject is the runtime
// handler, and is empty for the default one or for all of them.
const (
	// RuntimeHandler has the pod's RuntimeClass in Found.
	RuntimeHandler    Cause = "RuntimeHandler"
	UserNamespaces    Cause = "UserNamespaces"
	RecursiveReadOnly Cause = "RecursiveReadOnly"
)

// Source is the layer of knowledge that proves a refusal.
type Source string

// The layers.
const (
	API      Source = "API"
	Topology Source = "NodeResourceTopology"
	Facts    Source = "NodeFacts"
)

// Refusal is one reason why a node would not admit a pod. It is comparable, and names no other pod.
type Refusal struct {
	Cause Cause
	// Reason is what the kubelet would put in status.reason.
	Reason string
	Source Source
	// Evictable tells whether removing pods from the node could cure it.
	Evictable bool
	// Requested tells that the kubelet would admit the pod, but not with the alignment that the pod asked for.
	Requested bool

	// Subject is what the rule is about when that is no resource: a sysctl, a port, a condition.
	Subject string
	// Found is what the node has instead, or why it will not have the subject.
	Found string
	// Container is empty when the pod is refused as a whole.
	Container string

	Resource v1.ResourceName
	// Needed and Free are in millicores for cpu, and in whole units (bytes, devices) otherwise.
	Needed, Free int64
	// Zones are the NUMA zones that Free refers to, one bit for each zone ID. Zero means the whole node.
	Zones uint64
	// Lasting tells that the node's zones would not suit this part of the pod even if they were empty.
	Lasting bool
	// LargestZone is the most of Resource that any of them has, where that is less than Needed.
	LargestZone int64
}
