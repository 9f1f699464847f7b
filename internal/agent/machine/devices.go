package machine

import (
	"math"
	"slices"

	v1 "k8s.io/api/core/v1"
)

// Devices maps a resource and a device's ID to the zones of that device, in ascending order.
type Devices map[v1.ResourceName]map[string][]int32

// NoZone is what the kernel, and so a device plugin, gives as the zone of a device that has none.
const NoZone = -1

// Add records that a device lies in a zone. The kubelet lists a device once for each of its zones.
func (d Devices) Add(resource v1.ResourceName, id string, zone int64) {
	if d[resource] == nil {
		d[resource] = map[string][]int32{}
	}
	zones := d[resource][id]
	if at, found := slices.BinarySearch(zones, int32(zone)); !found && zone > NoZone && zone <= math.MaxInt32 {
		zones = slices.Insert(zones, at, int32(zone))
	}
	d[resource][id] = zones
}
