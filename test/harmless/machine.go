package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/cpuset"

	"headroom.internal/headroom/test/cluster"
)

const (
	nic v1.ResourceName = "example.com/nic"

	nicsPerNode                 = 2
	zonesPerNode, coresEachZone = 2, 4
	cpusEachZone                = 2 * coresEachZone
)

// A machine is a kind of node.
type machine struct {
	name, description string
	allocatable       milliCPU
	// zones has the CPUs that each zone offers for exclusive use. It is empty if the kubelet pins no CPUs.
	zones   []milliCPU
	kubelet func(*cluster.KubeletConfig)
}

var (
	plain = &machine{name: "plain", description: "16 CPUs and default policies", allocatable: 16 * cpu}
	even  = &machine{
		name: "even", description: "zones of 7 and 7 CPUs, restricted, pod scope, memory not pinned",
		allocatable: 14 * cpu, zones: []milliCPU{7 * cpu, 7 * cpu},
		kubelet: func(k *cluster.KubeletConfig) {
			cluster.NUMA("restricted", "pod")(k)
			k.MemoryManagerPolicy, k.ReservedMemory = "None", nil
		},
	}
	uneven = &machine{
		name: "uneven", description: "zones of 8 and 6 CPUs, single-numa-node, container scope",
		allocatable: 14 * cpu, zones: []milliCPU{8 * cpu, 6 * cpu},
		kubelet: func(k *cluster.KubeletConfig) {
			cluster.SingleNUMANode(k)
			k.ReservedSystemCPUs = "4,12"
		},
	}
)

func (m *machine) pinsCPUs() bool { return len(m.zones) > 0 }

func (m *machine) nodeOptions(serial int) cluster.NodeOptions {
	return cluster.NodeOptions{
		Name: fmt.Sprint(m.name, "-", serial), Kubelet: m.kubelet,
		// The devices are in no zone, because the kubelet picks among equal devices at random.
		Devices: []cluster.Devices{{Resource: nic, List: make([]cluster.Device, nicsPerNode)}},
	}
}

// pinnedCPUs reads how many exclusive CPUs each pod holds in each zone from the kubelet's own checkpoint,
// so that the judge does not rely on the agent.
func pinnedCPUs(node *cluster.Node) (map[types.UID][zonesPerNode]milliCPU, error) {
	data, err := os.ReadFile(filepath.Join(node.RootDir, "cpu_manager_state"))
	if err != nil {
		return nil, err
	}
	var checkpoint struct {
		Entries map[types.UID]map[string]string
	}
	if err := json.Unmarshal(data, &checkpoint); err != nil {
		return nil, fmt.Errorf("reading the CPU checkpoint of %s: %w", node.Name, err)
	}
	pinned := map[types.UID][zonesPerNode]milliCPU{}
	for uid, containers := range checkpoint.Entries {
		var zones [zonesPerNode]milliCPU
		for _, list := range containers {
			set, err := cpuset.Parse(list)
			if err != nil {
				return nil, err
			}
			for _, id := range set.List() {
				zones[id/coresEachZone%zonesPerNode] += cpu
			}
		}
		pinned[uid] = zones
	}
	return pinned, nil
}
