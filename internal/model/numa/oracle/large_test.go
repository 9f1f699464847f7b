package oracle

import (
	"flag"
	"fmt"
	"slices"
	"testing"

	cadvisor "github.com/google/cadvisor/lib/model"
	pluginapi "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"

	"headroom.internal/headroom/pkg/apis/nodefacts/v1alpha1"
)

var largeDecisions = flag.Int("large", 2000, "number of pods to judge on machines of more than 8 zones")

func TestLargeMachines(t *testing.T) {
	count := tally{}
	for i := max(*only, 0); count["decisions"] < *largeDecisions && (*only < 0 || i == *only); i++ {
		d := newDice(*seed, uint64(i))
		n := d.largeNode()
		setGate("PodLevelResourceManagers", n.settings.PodLevelResourceManagers)
		if err := play(d, newKubelet(n, d.Rand), count); err != nil {
			t.Fatalf("disagreement on machine %d (-seed=%d -only=%[1]d): %[3]v", i, *seed, err)
		}
	}
	count.report(t)
	if share := 100 * float64(count["verdict Unknown"]) / float64(count["decisions"]); share >= 3 && *only < 0 {
		t.Errorf("%.2f%% of the verdicts are unknown", share)
	}
}

func (d dice) largeNode() *node {
	if d.chance(15) {
		return d.unalignedNode()
	}
	n := d.node(oneOf(d, 1, 2, 2, 2, 4), d.chance(8))
	s := &n.settings
	if s.TopologyManagerPolicy == "best-effort" || d.chance(60) {
		s.MemoryManagerPolicy = "None"
	}
	total := 34
	if s.MemoryManagerPolicy == "Static" {
		total = 9 // that manager walks every set of zones, and on 34 would never finish
	}
	if s.TopologyManagerPolicy != "none" {
		s.TopologyManagerPolicyOptions = map[string]string{
			"max-allowable-numa-nodes": "34", "prefer-closest-numa-nodes": fmt.Sprint(d.chance(25)),
		}
	}
	d.addZonesWithoutCPUs(n, total)
	return n
}

// unalignedNode has CPUs in more than 8 zones, which policy none allows.
func (d dice) unalignedNode() *node {
	for {
		n := d.node(oneOf(d, 12, 16, 32), false)
		s := &n.settings
		s.TopologyManagerPolicy, s.MemoryManagerPolicy = "none", "None"
		// The model leaves uneven machines unknown. Spreading CPUs over so many zones takes the kubelet too long.
		if n.info.NumCores == len(n.zones)*2*n.threads && evenZones(n) && s.CPUManagerPolicyOptions["distribute-cpus-across-numa"] == "" {
			n.pooled = true
			return n
		}
	}
}

func evenZones(n *node) bool {
	return !slices.ContainsFunc(n.zones, func(z v1alpha1.Zone) bool { return len(z.Cores) != len(n.zones[0].Cores) })
}

// addZonesWithoutCPUs numbers the zones anew, with the new ones after the old or among them. A few of the new ones
// have memory, as a GPU's own does, and a device may lie there.
func (d dice) addZonesWithoutCPUs(n *node, total int) {
	places := d.Perm(total)[:len(n.zones)]
	slices.Sort(places)
	if d.chance(50) {
		for z := range places {
			places[z] = z
		}
	}
	topology, zones := make([]cadvisor.Node, total), make([]v1alpha1.Zone, total)
	renamed := map[int64]int64{}
	for z, id := range places {
		topology[id], zones[id], renamed[int64(n.zones[z].ID)] = n.info.Topology[z], n.zones[z], int64(id)
	}
	var withMemory []int64
	for id := range total {
		zone, facts := &topology[id], &zones[id]
		zone.Id, zone.Distances, facts.ID, facts.Distances = id, nil, int32(id), nil
		for other := range total {
			distance := oneOf(d, 40, 80, 120)
			if other == id {
				distance = 10
			}
			zone.Distances, facts.Distances = append(zone.Distances, uint64(distance)), append(facts.Distances, int32(distance))
		}
		if slices.Contains(places, id) {
			continue
		}
		zone.HugePages = []cadvisor.HugePagesInfo{{PageSize: 2048}, {PageSize: 1 << 20}}
		if id > places[0] && len(withMemory) < 2 && d.chance(20) {
			zone.Memory, withMemory = uint64(16*gi), append(withMemory, int64(id))
		}
	}
	for _, p := range n.pools {
		for _, device := range p.devices {
			nodes := device.GetTopology().GetNodes()
			for _, node := range nodes {
				// If no device lay in a zone that exists, the kubelet would walk every set of all the zones.
				id, known := renamed[node.ID]
				if node.ID = id; !known {
					node.ID = int64(places[0])
				}
			}
			if len(nodes) == 1 && len(withMemory) > 0 && d.chance(15) {
				nodes[0] = &pluginapi.NUMANode{ID: oneOf(d, withMemory...)}
			}
		}
	}
	n.info.Topology, n.zones, n.reservedMemoryZone = topology, zones, places[0]
}
