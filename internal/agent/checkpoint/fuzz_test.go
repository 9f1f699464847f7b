package checkpoint

import (
	"math"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/types"
	cpustate "k8s.io/kubernetes/pkg/kubelet/cm/cpumanager/state"
	devicestate "k8s.io/kubernetes/pkg/kubelet/cm/devicemanager/checkpoint"
	memorystate "k8s.io/kubernetes/pkg/kubelet/cm/memorymanager/state"
	"k8s.io/utils/cpuset"

	"headroom.internal/headroom/internal/agent/machine"
	"headroom.internal/headroom/pkg/apis/nodefacts/v1alpha1"
)

func FuzzReadsWhatTheKubeletWrote(f *testing.F) {
	f.Add("uid", "app", "device-0", []byte{1, 2, 5}, uint8(1), uint64(1<<30))
	f.Add("data", `"\`, "", []byte{}, uint8(0), uint64(math.MaxUint64))
	f.Fuzz(func(t *testing.T, pod, container, device string, threads []byte, zone uint8, size uint64) {
		if !utf8.ValidString(pod) || !utf8.ValidString(container) || !utf8.ValidString(device) {
			return
		}
		var ids []int
		for _, thread := range threads {
			ids = append(ids, 3*int(thread)/2)
		}
		uid, cpus, zones := types.UID(pod), cpuset.New(ids...), []int32{int32(zone)}

		pinned := map[string]map[string]string{pod: {container: cpus.String()}}
		for _, file := range []marshaler{
			&cpustate.CPUManagerCheckpointV2{PolicyName: "static", Entries: pinned},
			&cpustate.CPUManagerCheckpoint{CheckpointData: cpustate.CPUManagerCheckpointData{PolicyName: "static", Entries: pinned}},
		} {
			if got, err := parseCPU(marshal(t, file)); err != nil || !got.Pods[uid].Equals(cpus) {
				t.Errorf("%T: got %v, %v; want %s", file, got, err, cpus)
			}
		}

		blocks := memorystate.ContainerMemoryAssignments{pod: {container: {{NUMAAffinity: []int{int(zone)}, Type: "memory", Size: size}}}}
		var wantBlocks []v1alpha1.MemoryBlock
		if size <= math.MaxInt64 {
			wantBlocks = []v1alpha1.MemoryBlock{{Container: container, Resource: "memory", Zones: zones, Bytes: int64(size)}}
		}
		for _, file := range []marshaler{
			&memorystate.MemoryManagerCheckpointV1{PolicyName: "Static", Entries: blocks},
			&memorystate.MemoryManagerCheckpoint{CheckpointData: memorystate.MemoryManagerCheckpointData{PolicyName: "Static", Entries: blocks}},
		} {
			if got, err := parseMemory(marshal(t, file)); (err != nil) != (wantBlocks == nil) || !cmp.Equal(got.Pods[uid], wantBlocks) {
				t.Errorf("%T: got %v, %v; want %v", file, got, err, wantBlocks)
			}
		}

		got, err := parseDevices(marshal(t, devicestate.New([]devicestate.PodDevicesEntry{
			{PodUID: pod, ContainerName: container, ResourceName: "x.io/nic", DeviceIDs: devicestate.DevicesPerNUMA{int64(zone): {device}}},
		}, nil)))
		if want := (machine.Devices{"x.io/nic": {device: zones}}); err != nil || !cmp.Equal(got.Pods[uid], want) {
			t.Errorf("devices: got %v, %v; want %v", got, err, want)
		}
	})
}
