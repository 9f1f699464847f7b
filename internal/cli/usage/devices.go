package usage

import (
	"context"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/source"
)

// devices counts the devices of DRA. One that several claims share counts as taken, once.
type devices struct {
	// tallies is by node, then by driver. Devices of no single node are under the empty name.
	tallies map[string]map[string]*tally
	// held is by pod, then by driver.
	held map[types.UID]map[string]int
	// backs holds the extended resources that DRA provides.
	backs       map[v1.ResourceName]bool
	claimsKnown bool
}

type tally struct{ total, taken int64 }

type poolID struct{ driver, name string }

// pool is the newest generation of a pool: each device's node, until it is found to be taken.
type pool struct {
	generation int64
	free       map[string]string
}

func readDevices(ctx context.Context, c *source.Cluster) *devices {
	d := &devices{tallies: map[string]map[string]*tally{}, held: map[types.UID]map[string]int{}, backs: map[v1.ResourceName]bool{}}
	pools := readPools(ctx, c)
	if len(pools) == 0 {
		return d
	}
	for id, pool := range pools {
		for _, node := range pool.free {
			if d.tallies[node] == nil {
				d.tallies[node] = map[string]*tally{}
			}
			if d.tallies[node][id.driver] == nil {
				d.tallies[node][id.driver] = &tally{}
			}
			d.tallies[node][id.driver].total++
		}
	}

	read := source.Read{Resource: "deviceclasses", Effect: "extended resources that DRA provides show as not listed"}
	source.Each(ctx, c, read, c.ResourceV1().DeviceClasses().List, metav1.ListOptions{}, func(class *resourcev1.DeviceClass) {
		d.backs[v1.ResourceName(resourcev1.ResourceDeviceClassPrefix+class.Name)] = true
		if name := class.Spec.ExtendedResourceName; name != nil {
			d.backs[v1.ResourceName(*name)] = true
		}
	})
	read = source.Read{Resource: "resourceclaims", Effect: "how many DRA devices are free is unknown"}
	d.claimsKnown = source.Each(ctx, c, read, c.ResourceV1().ResourceClaims("").List, metav1.ListOptions{},
		func(claim *resourcev1.ResourceClaim) { d.take(claim, pools) })
	return d
}

func readPools(ctx context.Context, c *source.Cluster) map[poolID]pool {
	pools := map[poolID]pool{}
	read := source.Read{Resource: "resourceslices", Effect: "DRA devices are not shown"}
	source.Each(ctx, c, read, c.ResourceV1().ResourceSlices().List, metav1.ListOptions{}, func(slice *resourcev1.ResourceSlice) {
		id, generation := poolID{slice.Spec.Driver, slice.Spec.Pool.Name}, slice.Spec.Pool.Generation
		switch known, seen := pools[id]; {
		case !seen || known.generation < generation:
			pools[id] = pool{generation, map[string]string{}}
		case known.generation > generation:
			return
		}
		for _, device := range slice.Spec.Devices {
			pools[id].free[device.Name] = ptr.Deref(slice.Spec.NodeName, ptr.Deref(device.NodeName, ""))
		}
	})
	return pools
}

func (d *devices) take(claim *resourcev1.ResourceClaim, pools map[poolID]pool) {
	if claim.Status.Allocation == nil {
		return
	}
	for _, device := range claim.Status.Allocation.Devices.Results {
		if ptr.Deref(device.AdminAccess, false) {
			continue // It leaves the device free for others.
		}
		free := pools[poolID{device.Driver, device.Pool}].free
		if node, found := free[device.Device]; found {
			d.tallies[node][device.Driver].taken++
			delete(free, device.Device)
		}
		for _, user := range claim.Status.ReservedFor {
			if d.held[user.UID] == nil {
				d.held[user.UID] = map[string]int{}
			}
			d.held[user.UID][device.Driver]++
		}
	}
}

func (d *devices) of(node string) (resources []answer.Resource) {
	for _, driver := range slices.Sorted(maps.Keys(d.tallies[node])) {
		r := account("", d.tallies[node][driver].total, d.tallies[node][driver].taken)
		r.Name, r.DRA = driver, true
		if !d.claimsKnown {
			r.Requested, r.Free = nil, nil
		}
		resources = append(resources, r)
	}
	return resources
}
