package facts

import (
	"iter"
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
	known map[v1.ResourceName]deviceSet
	// healthy is the result of the latest census.
	healthy map[v1.ResourceName]deviceSet
}

// A deviceSet maps devices to their zones. It shares the kubelet's list, which is too long to copy where a plugin
// offers memory as devices.
type deviceSet struct {
	listed map[string][]int32
	// others are not among the listed.
	others map[string][]int32
}

func (s deviceSet) zones(id string) (zones []int32, found bool) {
	if zones, found = s.listed[id]; !found {
		zones, found = s.others[id]
	}
	return zones, found
}

func (s deviceSet) has(id string) bool {
	_, found := s.zones(id)
	return found
}

func (s deviceSet) size() int {
	return len(s.listed) + len(s.others)
}

// add puts in the devices that neither s nor except has.
func (s deviceSet) add(except deviceSet, more ...map[string][]int32) deviceSet {
	for id, zones := range each(more...) {
		if !except.has(id) && !s.has(id) {
			s.others[id] = zones
		}
	}
	return s
}

func newDeviceSet(listed map[string][]int32) deviceSet {
	return deviceSet{listed: listed, others: map[string][]int32{}}
}

// take returns a pool for each resource, in order of name.
func (c *deviceCensus) take(o *observation, node *v1.Node) []v1alpha1.DevicePool {
	held := map[v1.ResourceName][]map[string][]int32{}
	for _, pod := range o.pods {
		for resource, devices := range o.state.Devices.Pods[pod.UID] {
			held[resource] = append(held[resource], devices)
		}
	}
	resources := sets.KeySet(o.state.Devices.Registered).Union(sets.KeySet(o.allocatable.Devices)).Union(sets.KeySet(held))

	knownBefore := c.known
	c.known, c.healthy = map[v1.ResourceName]deviceSet{}, map[v1.ResourceName]deviceSet{}
	var pools []v1alpha1.DevicePool
	for _, resource := range sets.List(resources) {
		listed, before := o.allocatable.Devices[resource], knownBefore[resource]
		healthy := newDeviceSet(listed)
		// A device whose topology is present but empty is healthy yet never listed. The checkpoint names it,
		// but goes on doing so after its plugin has gone.
		if allocatable := node.Status.Allocatable[resource]; len(listed) > 0 || before.size() == 0 && allocatable.Value() > 0 {
			for _, id := range o.state.Devices.Registered[resource] {
				if !healthy.has(id) && !before.has(id) {
					healthy.others[id] = nil
				}
			}
		}

		capacity := node.Status.Capacity[resource]
		unhealthyCount := max(int(capacity.Value())-healthy.size(), 0)
		known := newDeviceSet(listed).add(deviceSet{}, before.listed, before.others)
		unhealthy := newDeviceSet(nil).add(healthy, held[resource]...).add(healthy, known.others)
		if unhealthy.size() > unhealthyCount {
			// Some have left the node altogether, and nothing says which.
			known, unhealthy = newDeviceSet(listed), newDeviceSet(nil).add(healthy, held[resource]...)
		}
		c.healthy[resource], c.known[resource] = healthy, known
		pools = append(pools, v1alpha1.DevicePool{
			Resource: resource,
			Groups:   group(each(healthy.listed, healthy.others, unhealthy.others), healthy),
			Unplaced: int32(max(unhealthyCount-unhealthy.size(), 0)),
		})
	}
	return pools
}

// held counts one pod's devices by the groups of the latest census.
func (c *deviceCensus) held(devices machine.Devices) []v1alpha1.HeldDevices {
	var held []v1alpha1.HeldDevices
	for _, resource := range slices.Sorted(maps.Keys(devices)) {
		for _, g := range group(each(devices[resource]), c.healthy[resource]) {
			held = append(held, v1alpha1.HeldDevices{Resource: resource, Zones: g.Zones, Healthy: g.Healthy, Unhealthy: g.Unhealthy})
		}
	}
	return held
}

// group counts devices by their zones. For a healthy device, the zones that it has now prevail.
func group(devices iter.Seq2[string, []int32], healthy deviceSet) []v1alpha1.DeviceGroup {
	var groups []v1alpha1.DeviceGroup
	for id, zones := range devices {
		current, isHealthy := healthy.zones(id)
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

func each(lists ...map[string][]int32) iter.Seq2[string, []int32] {
	return func(yield func(string, []int32) bool) {
		for _, list := range lists {
			for id, zones := range list {
				if !yield(id, zones) {
					return
				}
			}
		}
	}
}
