package checkpoint

import (
	"encoding/json"
	"errors"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"headroom.internal/headroom/internal/agent/machine"
)

// Devices is the state of the device manager.
type Devices struct {
	// Registered maps each resource to the devices that were healthy when the file was written.
	// The kubelet does not rewrite it when a plugin goes away.
	Registered map[v1.ResourceName][]string
	// Pods maps a pod to the devices that its containers hold.
	Pods map[types.UID]machine.Devices
}

func parseDevices(data []byte) (Devices, error) {
	var file struct {
		Data *struct {
			PodDeviceEntries []struct {
				PodUID       types.UID
				ResourceName v1.ResourceName
				DeviceIDs    map[int64][]string
			}
			RegisteredDevices map[v1.ResourceName][]string
		}
	}
	if err := json.Unmarshal(data, &file); err != nil {
		return Devices{}, err
	}
	if file.Data == nil {
		return Devices{}, errors.New("it has no Data")
	}
	state := Devices{Registered: file.Data.RegisteredDevices, Pods: map[types.UID]machine.Devices{}}
	for _, entry := range file.Data.PodDeviceEntries {
		if state.Pods[entry.PodUID] == nil {
			state.Pods[entry.PodUID] = machine.Devices{}
		}
		for zone, ids := range entry.DeviceIDs {
			for _, id := range ids {
				state.Pods[entry.PodUID].Add(entry.ResourceName, id, zone)
			}
		}
	}
	return state, nil
}
