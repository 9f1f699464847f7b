package nrt

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	topologyv1alpha2 "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2/helper"
	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2/helper/attribute"
	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2/helper/numanode"
	"github.com/k8stopologyawareschedwg/podfingerprint"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/klog/v2"
	v1helper "k8s.io/kubernetes/pkg/apis/core/v1/helper"
	kubeletconfig "k8s.io/kubernetes/pkg/kubelet/apis/config"
	"sigs.k8s.io/scheduler-plugins/pkg/noderesourcetopology/nodeconfig"

	"headroom.internal/headroom/internal/model/numa"
	"headroom.internal/headroom/internal/model/zoneset"
)

const (
	// maxPools is how many resources are judged. Further kinds of device are left to the stock filters.
	maxPools = 16
	// maxAmount is far above any zone, and low enough that no sum overflows.
	maxAmount = 1 << 50
)

// perZone has an amount for each zone, by index: whole CPUs, bytes or devices.
type perZone = zoneset.Amounts[int64]

// room has what is free of each pool.
type room []perZone

// manager is the part of the kubelet that hands a resource out.
type manager uint8

const (
	cpuManager manager = iota
	memoryManager
	deviceManager
)

// A pool is a resource that the exporter lists, which shows that its manager is on.
type pool struct {
	name                   v1.ResourceName
	manager                manager
	allocatable, available perZone
	// extent is what the manager goes by to decide how many zones a request should take.
	extent perZone
}

// reading is the content of an object.
type reading struct {
	pools []pool
	zones []int // IDs, ascending
	// strict policies reject a pod that is not aligned, and singleZone ones a pod that spans zones.
	strict, singleZone, podScope bool
	// bestEffort aligns a pod where it can.
	bestEffort bool
	doubt      string

	fingerprint   string
	exclusiveOnly bool
	written       time.Time
}

// Report is one NodeResourceTopology in compact form. It is immutable.
type Report struct {
	reading
	// roster is nil until Compare has found out which pods the amounts cover.
	roster *roster
	// excused is the lag for which no pod waits any longer.
	excused Lag
}

// Parse compiles an object, and fails if that contradicts itself.
func Parse(object *topologyv1alpha2.NodeResourceTopology) (*Report, error) {
	settings := nodeconfig.TopologyManagerFromNodeResourceTopology(klog.Logger{}, object)
	r := &Report{}
	r.singleZone = settings.Policy == kubeletconfig.SingleNumaNodeTopologyManagerPolicy
	r.strict = r.singleZone || settings.Policy == kubeletconfig.RestrictedTopologyManagerPolicy
	r.bestEffort = settings.Policy == kubeletconfig.BestEffortTopologyManagerPolicy
	r.podScope = settings.Scope == kubeletconfig.PodTopologyManagerScope
	r.written = lastWrite(object)

	signature, _ := attribute.Get(object.Attributes, podfingerprint.Attribute)
	method, _ := attribute.Get(object.Attributes, podfingerprint.AttributeMethod)
	r.fingerprint = cmp.Or(signature.Value, object.Annotations[podfingerprint.Annotation])
	r.exclusiveOnly = method.Value == podfingerprint.MethodWithExclusiveResources

	zones, err := numaZones(object.Zones)
	if err != nil {
		return nil, err
	}
	ids := slices.Sorted(maps.Keys(zones))
	if len(ids) > zoneset.MaxZones {
		// A GB200 has 34 zones, most of them with nothing for a pod.
		ids = slices.DeleteFunc(ids, func(id int) bool { return !slices.ContainsFunc(zones[id], hasAny) })
	}
	if len(ids) > zoneset.MaxZones || len(ids) > 0 && ids[len(ids)-1] > zoneset.MaxID {
		r.doubt = numa.DoubtZones
		return r, nil
	}
	r.zones = ids
	if r.pools, err = readPools(ids, zones); err != nil {
		return nil, err
	}
	return r, nil
}

func hasAny(info topologyv1alpha2.ResourceInfo) bool {
	return !info.Capacity.IsZero() || !info.Allocatable.IsZero()
}

// SameContent tells whether two reports say the same, whenever they were written.
func (r *Report) SameContent(other *Report) bool {
	return slices.Equal(r.pools, other.pools) && slices.Equal(r.zones, other.zones) &&
		r.strict == other.strict && r.bestEffort == other.bestEffort && r.singleZone == other.singleZone && r.podScope == other.podScope &&
		r.doubt == other.doubt && r.fingerprint == other.fingerprint && r.exclusiveOnly == other.exclusiveOnly
}

// Written is when the API server stored the amounts, and zero if it kept no record.
func (r *Report) Written() time.Time { return r.written }

func lastWrite(object *topologyv1alpha2.NodeResourceTopology) (written time.Time) {
	for _, entry := range object.ManagedFields {
		if entry.Time != nil && entry.Time.After(written) && entry.FieldsV1 != nil &&
			bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(`"f:zones"`)) {
			written = entry.Time.Time
		}
	}
	return written
}

// numaZones leaves out sockets, caches and the like.
func numaZones(all topologyv1alpha2.ZoneList) (map[int]topologyv1alpha2.ResourceInfoList, error) {
	zones := map[int]topologyv1alpha2.ResourceInfoList{}
	for _, zone := range all {
		if zone.Type != helper.ZoneTypeNUMANode {
			continue
		}
		id, err := numanode.NameToID(zone.Name)
		if err != nil {
			return nil, fmt.Errorf("zones: %w", err)
		}
		if _, repeated := zones[id]; repeated {
			return nil, fmt.Errorf("zone %d is listed twice", id)
		}
		zones[id] = zone.Resources
	}
	return zones, nil
}

func readPools(ids []int, zones map[int]topologyv1alpha2.ResourceInfoList) ([]pool, error) {
	byName := map[v1.ResourceName]pool{}
	for z, id := range ids {
		seen := map[string]bool{}
		for _, info := range zones[id] {
			name := v1.ResourceName(info.Name)
			manager, managed := managerOf(name)
			if !managed {
				continue
			}
			if seen[info.Name] {
				return nil, fmt.Errorf("zone %d lists %q twice", id, name)
			}
			seen[info.Name] = true
			p := byName[name]
			p.name, p.manager = name, manager
			if err := p.read(z, info); err != nil {
				return nil, fmt.Errorf("%q of zone %d: %w", name, id, err)
			}
			byName[name] = p
		}
	}
	// Exporters list CPUs with none allocatable when the static policy is off.
	maps.DeleteFunc(byName, func(_ v1.ResourceName, p pool) bool { return p.allocatable.Total() == 0 })
	pools := slices.SortedFunc(maps.Values(byName), func(a, b pool) int {
		return cmp.Or(cmp.Compare(a.manager, b.manager), cmp.Compare(a.name, b.name))
	})
	return slices.Clone(pools[:min(len(pools), maxPools)]), nil
}

func managerOf(name v1.ResourceName) (m manager, managed bool) {
	switch {
	case name == v1.ResourceCPU:
		return cpuManager, true
	case name == v1.ResourceMemory, v1helper.IsHugePageResourceName(name):
		return memoryManager, true
	}
	return deviceManager, v1helper.IsExtendedResourceName(name)
}

func (p *pool) read(z int, info topologyv1alpha2.ResourceInfo) error {
	for _, q := range []resource.Quantity{info.Capacity, info.Allocatable, info.Available} {
		if amount := q.AsApproximateFloat64(); !(amount >= 0 && amount <= maxAmount) {
			return fmt.Errorf("the amount %g is out of range", amount)
		}
	}
	p.allocatable[z], p.available[z] = info.Allocatable.Value(), info.Available.Value()
	if p.available[z] > p.allocatable[z] {
		return fmt.Errorf("%d is available, but only %d allocatable", p.available[z], p.allocatable[z])
	}
	p.extent[z] = p.allocatable[z]
	if p.manager == cpuManager {
		p.extent[z] = max(p.allocatable[z], info.Capacity.Value())
	}
	return nil
}

func (p *pool) used() (used perZone) {
	for z := range used {
		used[z] = p.allocatable[z] - p.available[z]
	}
	return used
}

// inRefusalUnits turns CPUs into millicores.
func (p *pool) inRefusalUnits(amount int64) int64 {
	if p.manager == cpuManager {
		return amount * 1000
	}
	return amount
}

// room builds a room from the pools.
func (r *reading) room(of func(*pool) perZone) room {
	built := make(room, len(r.pools))
	for i := range r.pools {
		built[i] = of(&r.pools[i])
	}
	return built
}

// sets returns the sets of so many of the node's zones, in the kubelet's order of preference.
func (r *reading) sets(width int) []zoneset.Set { return zoneset.OfWidth(len(r.zones), width) }

func available(p *pool) perZone { return p.available }
