package refusal

// Causes that lie in the kubelet's topology, CPU, memory and device managers.
const (
	// ZoneShortage: the node has enough of Resource, but not within the zones that its policy allows.
	ZoneShortage Cause = "ZoneShortage"
	// InFlight: the pod fits, but not in every order in which the kubelet may admit the pods on their way to it.
	InFlight Cause = "InFlight"
)

var zoneWordings = map[Cause]wording{}
