package facts

import (
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"headroom.internal/headroom/internal/agent/machine"
	"headroom.internal/headroom/pkg/apis/nodefacts/v1alpha1"
)

// deviceCensus counts devices. The kubelet gives the zones of healthy and of held devices only, though the others
// bear on admission too, so the census remembers where it has seen each.
type deviceCensus struct {
	// known are the devices that the kubelet has listed as healthy and may still have.
	known machine.Devices
	// healthy is the result of the latest census.
	healthy machine.Devices
}

// take returns a pool for each resource, in order of name.
func (c *deviceCensus) take(o *observation, node *v1.Node) []v1alpha1.DevicePool {
	held := machine.Devices{}
	for _, pod := range o.pods {
		for resource, devices := range o.state.Devices.Pods[pod.UID] {
			held[resource] = merged(held[resource], devices)
		}
	}
	resources := sets.KeySet(o.state.Devices.Registered).Union(sets.KeySet(o.allocatable.Devices)).Union(sets.KeySet(held))

	before := c.known
	c.known, c.healthy = machine.Devices{}, machine.Devices{}
	var pools []v1alpha1.DevicePool
	for _, resource := range sets.List(resources) {
		listed := o.allocatable.Devices[resource]
		healthy := merged(nil, listed)
		// A device whose topology is present but empty is healthy yet never listed. The checkpoint names it,
		// but goes on doing so after its plugin has gone.
		if allocatable := node.Status.Allocatable[resource]; len(listed) > 0 || len(before[resource]) == 0 && allocatable.Value() > 0 {
			for _, id := range o.state.Devices.Registered[resource] {
				if !has(listed, id) && !has(before[resource], id) {
					healthy[id] = nil
				}
			}
		}

		capacity := node.Status.Capacity[resource]
		unhealthyCount := max(int(capacity.Value())-len(healthy), 0)
		unhealthy := without(merged(merged(nil, before[resource]), held[resource]), healthy)
		c.healthy[resource], c.known[resource] = healthy, merged(merged(nil, before[resource]), listed)
		if len(unhealthy) > unhealthyCount {
			// Some have left the node altogether, and nothing says which.
			unhealthy = without(merged(nil, held[resource]), healthy)
			c.known[resource] = listed
		}
		pools = append(pools, v1alpha1.DevicePool{
			Resource: resource,
			Groups:   group(merged(merged(nil, healthy), unhealthy), healthy),
			Unplaced: int32(max(unhealthyCount-len(unhealthy), 0)),
		})
	}
	return pools
}

// held counts one pod's devices by the groups of the latest census.
func (c *deviceCensus) held(devices machine.Devices) []v1alpha1.HeldDevices {
	var held []v1alpha1.HeldDevices
	for _, resource := range slices.Sorted(maps.Keys(devices)) {
		for _, g := range group(devices[resource], c.healthy[resource]) {
			held = append(held, v1alpha1.HeldDevices{Resource: resource, Zones: g.Zones, Healthy: g.Healthy, Unhealthy: g.Unhealthy})
		}
	}
	return held
}

// group counts devices by their zones. For a healthy device, the zones that it has now prevail.
func group(devices, healthy map[string][]int32) []v1alpha1.DeviceGroup {
	var groups []v1alpha1.DeviceGroup
	for id, zones := range devices {
		current, isHealthy := healthy[id]
		if isHealthy {
			zones = current
		}
		at, found := slices.BinarySearchFunc(groups, zones, func(g v1alpha1.DeviceGroup, zones []int32) int { return slices.Compare(g.Zones, zones) })
		if !found {
			groups = slices.Insert(groups, at, v1alpha1.DeviceGroup{Zones: zones})
		}
		if isHealthy {
			groups[at].Healthy++
		} else {
			groups[at].Unhealthy++
		}
	}
	return groups
}

// merged adds more to devices, which it makes if need be.
func merged(devices, more map[string][]int32) map[string][]int32 {
	if devices == nil {
		devices = make(map[string][]int32, len(more))
	}
	maps.Copy(devices, more)
	return devices
}

// without removes others from devices.
func without(devices, others map[string][]int32) map[string][]int32 {
	maps.DeleteFunc(devices, func(id string, _ []int32) bool { return has(others, id) })
	return devices
}

func has(devices map[string][]int32, id string) bool {
	_, found := devices[id]
	return found
}
