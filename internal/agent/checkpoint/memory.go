package checkpoint

import (
	"cmp"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"headroom.internal/headroom/pkg/apis/nodefacts/v1alpha1"
)

// Memory is the state of the memory manager.
type Memory struct {
	Policy string
	// Zones is the machine as the kubelet found it at its start, with each zone's resources in order of name.
	Zones map[int32][]v1alpha1.ZoneMemory
	// Pods has each pod's blocks, in order of container and resource.
	Pods map[types.UID][]v1alpha1.MemoryBlock
	// Ledger has each zone's group and pinned bytes.
	Ledger map[int32]v1alpha1.ZoneLedger
}

type memoryFile struct {
	PolicyName   string `json:"policyName"`
	MachineState map[int32]struct {
		MemoryMap map[v1.ResourceName]struct {
			Total       int64 `json:"total"`
			Allocatable int64 `json:"allocatable"`
			Reserved    int64 `json:"reserved"`
		} `json:"memoryMap"`
		Cells []int32 `json:"cells"`
	} `json:"machineState"`
	Entries    map[types.UID]map[string][]block `json:"entries"`
	PodEntries map[types.UID]struct {
		MemoryBlocks []block `json:"memoryBlocks"`
	} `json:"podEntries"`
}

type block struct {
	NUMAAffinity []int32         `json:"numaAffinity"`
	Type         v1.ResourceName `json:"type"`
	Size         int64           `json:"size"`
}

func parseMemory(data []byte) (Memory, error) {
	var file memoryFile
	if err := unwrap(data, &file); err != nil {
		return Memory{}, err
	}
	if file.PolicyName == "" {
		return Memory{}, errNoPolicy
	}
	state := Memory{Policy: file.PolicyName, Zones: map[int32][]v1alpha1.ZoneMemory{}, Pods: map[types.UID][]v1alpha1.MemoryBlock{}}
	state.Ledger = map[int32]v1alpha1.ZoneLedger{}
	for id, zone := range file.MachineState {
		state.Ledger[id] = v1alpha1.ZoneLedger{Group: zone.Cells, Pinned: map[v1.ResourceName]int64{}}
		for name, table := range zone.MemoryMap {
			if table.Reserved > 0 {
				state.Ledger[id].Pinned[name] = table.Reserved
			}
			state.Zones[id] = append(state.Zones[id], v1alpha1.ZoneMemory{Resource: name, Total: table.Total, Allocatable: table.Allocatable})
		}
		slices.SortFunc(state.Zones[id], func(a, b v1alpha1.ZoneMemory) int { return cmp.Compare(a.Resource, b.Resource) })
	}
	for uid, containers := range file.Entries {
		if err := state.set(uid, containers); err != nil {
			return Memory{}, err
		}
	}
	// Where memory is pinned for a whole pod, its containers' blocks only divide that up.
	for uid, pod := range file.PodEntries {
		if err := state.set(uid, map[string][]block{"": pod.MemoryBlocks}); err != nil {
			return Memory{}, err
		}
	}
	return state, nil
}

func (m Memory) set(uid types.UID, containers map[string][]block) error {
	var held []v1alpha1.MemoryBlock
	for container, blocks := range containers {
		for _, b := range blocks {
			if len(b.NUMAAffinity) == 0 || b.Size < 0 {
				return fmt.Errorf("pod %s has a block of %d bytes in zones %v", uid, b.Size, b.NUMAAffinity)
			}
			slices.Sort(b.NUMAAffinity)
			held = append(held, v1alpha1.MemoryBlock{Container: container, Resource: b.Type, Zones: b.NUMAAffinity, Bytes: b.Size})
		}
	}
	slices.SortStableFunc(held, func(a, b v1alpha1.MemoryBlock) int {
		return cmp.Or(cmp.Compare(a.Container, b.Container), cmp.Compare(a.Resource, b.Resource))
	})
	m.Pods[uid] = held
	return nil
}
