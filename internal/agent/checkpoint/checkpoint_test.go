package checkpoint

import (
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	allocationstate "k8s.io/kubernetes/pkg/kubelet/allocation/state"
	cpustate "k8s.io/kubernetes/pkg/kubelet/cm/cpumanager/state"
	devicestate "k8s.io/kubernetes/pkg/kubelet/cm/devicemanager/checkpoint"
	memorystate "k8s.io/kubernetes/pkg/kubelet/cm/memorymanager/state"
	"k8s.io/utils/cpuset"

	"headroom.internal/headroom/internal/agent/machine"
	"headroom.internal/headroom/internal/agent/rootdir"
	"headroom.internal/headroom/pkg/apis/nodefacts/v1alpha1"
)

// The files of these tests are written by the kubelet's own types, which keep the formats of older releases.

type marshaler interface{ MarshalCheckpoint() ([]byte, error) }

func marshal(t testing.TB, checkpoint marshaler) []byte {
	t.Helper()
	data, err := checkpoint.MarshalCheckpoint()
	if err != nil {
		t.Fatal(err)
	}
	return data
}

var (
	cpuEntries    = map[string]map[string]string{"a": {"init": "1-2", "app": "2-3"}, "b": {"app": "5"}}
	cpuPodEntries = cpustate.PodCPUAssignments{"b": {CPUSet: cpuset.New(5, 6)}}
	cpu134        = &cpustate.CPUManagerCheckpointV2{PolicyName: "static", Entries: cpuEntries}
	cpu136        = &cpustate.CPUManagerCheckpointV3{PolicyName: "static", Entries: cpuEntries, PodEntries: cpuPodEntries}
	cpu137        = &cpustate.CPUManagerCheckpoint{CheckpointData: cpustate.CPUManagerCheckpointData{
		PolicyName: "static", Entries: cpuEntries, PodEntries: cpuPodEntries}}

	zones = memorystate.NUMANodeMap{1: {MemoryMap: map[v1.ResourceName]*memorystate.MemoryTable{
		"memory": {TotalMemSize: 100, Allocatable: 60, Reserved: 53, Free: 7}, "hugepages-2Mi": {}}, Cells: []int{0, 1}}}
	memoryEntries = memorystate.ContainerMemoryAssignments{
		"a": {"init": {{NUMAAffinity: []int{0, 1}, Type: "memory"}}, "app": {{NUMAAffinity: []int{0, 1}, Type: "memory", Size: 9}}},
		"b": {"app": {{NUMAAffinity: []int{1}, Type: "memory", Size: 2}}},
	}
	memoryPodEntries = memorystate.PodMemoryAssignments{"b": {MemoryBlocks: []memorystate.Block{{NUMAAffinity: []int{1}, Type: "memory", Size: 5}}}}
	memory134        = &memorystate.MemoryManagerCheckpointV1{PolicyName: "Static", MachineState: zones, Entries: memoryEntries}
	memory136        = &memorystate.MemoryManagerCheckpointV2{PolicyName: "Static", MachineState: zones, Entries: memoryEntries, PodEntries: memoryPodEntries}
	memory137        = &memorystate.MemoryManagerCheckpoint{CheckpointData: memorystate.MemoryManagerCheckpointData{
		PolicyName: "Static", MachineState: zones, Entries: memoryEntries, PodEntries: memoryPodEntries}}

	devices = devicestate.New([]devicestate.PodDevicesEntry{
		{PodUID: "a", ContainerName: "init", ResourceName: "x.io/nic", DeviceIDs: devicestate.DevicesPerNUMA{0: {"one"}}},
		{PodUID: "a", ContainerName: "app", ResourceName: "x.io/nic", DeviceIDs: devicestate.DevicesPerNUMA{0: {"one", "both"}, 1: {"both"}, -1: {"none"}}},
	}, map[string][]string{"x.io/nic": {"one"}})
)

func admitted(t testing.TB) marshaler {
	checkpoint, err := allocationstate.NewCheckpoint(&allocationstate.PodResourceCheckpointInfo{Entries: allocationstate.PodResourceInfoMap{
		"a": {ContainerResources: map[string]v1.ResourceRequirements{"app": {}}}, "b": {}}})
	if err != nil {
		t.Fatal(err)
	}
	return checkpoint
}

func writeAll(t *testing.T, contents ...marshaler) rootdir.Local {
	dir := t.TempDir()
	files := rootdir.Local{Root: dir, DevicePlugins: dir}
	for i, content := range contents {
		write(t, files.Path(rootdir.Checkpoints[i]), marshal(t, content))
	}
	return files
}

func write(t *testing.T, path string, data []byte) {
	t.Helper()
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestReadsEveryRelease(t *testing.T) {
	perContainer := v1alpha1.MemoryBlock{Container: "app", Resource: "memory", Zones: []int32{1}, Bytes: 2}
	perPod := v1alpha1.MemoryBlock{Resource: "memory", Zones: []int32{1}, Bytes: 5}
	for release, tc := range map[string]struct {
		cpu, memory marshaler
		wantCPUs    cpuset.CPUSet
		wantBlock   v1alpha1.MemoryBlock
	}{
		"1.34 to 1.36":                 {cpu134, memory134, cpuset.New(5), perContainer},
		"1.36 with pod-level managers": {cpu136, memory136, cpuset.New(5, 6), perPod},
		"1.37":                         {cpu137, memory137, cpuset.New(5, 6), perPod},
	} {
		t.Run(release, func(t *testing.T) {
			got, err := Read(t.Context(), writeAll(t, admitted(t), tc.cpu, tc.memory, devices))
			if err != nil {
				t.Fatal(err)
			}
			want := State{
				Admitted: sets.New[types.UID]("a", "b"),
				CPU:      CPU{Policy: "static", Pods: map[types.UID]cpuset.CPUSet{"a": cpuset.New(1, 2, 3), "b": tc.wantCPUs}},
				Memory: Memory{
					Policy: "Static",
					Zones:  map[int32][]v1alpha1.ZoneMemory{1: {{Resource: "hugepages-2Mi"}, {Resource: "memory", Total: 100, Allocatable: 60}}},
					Ledger: map[int32]v1alpha1.ZoneLedger{1: {Group: []int32{0, 1}, Pinned: map[v1.ResourceName]int64{"memory": 53}}},
					Pods: map[types.UID][]v1alpha1.MemoryBlock{"b": {tc.wantBlock}, "a": {
						{Container: "app", Resource: "memory", Zones: []int32{0, 1}, Bytes: 9},
						{Container: "init", Resource: "memory", Zones: []int32{0, 1}},
					}},
				},
				Devices: Devices{
					Registered: map[v1.ResourceName][]string{"x.io/nic": {"one"}},
					Pods:       map[types.UID]machine.Devices{"a": {"x.io/nic": {"one": {0}, "both": {0, 1}, "none": nil}}},
				},
			}
			if diff := cmp.Diff(want, got, cmp.Comparer(cpuset.CPUSet.Equals)); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestMissingFilesAreEmpty(t *testing.T) {
	got, err := Read(t.Context(), writeAll(t))
	if err != nil || !cmp.Equal(got, State{}) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestEveryHalfWrittenFileIsAnError(t *testing.T) {
	contents := []marshaler{admitted(t), cpu137, memory137, devices}
	files := writeAll(t, contents...)
	for i, entry := range rootdir.Checkpoints {
		path := files.Path(entry)
		whole := marshal(t, contents[i])
		for length := 0; length < len(whole); length += 7 {
			write(t, path, whole[:length])
			if _, err := Read(t.Context(), files); err == nil || !strings.Contains(err.Error(), entry.String()) {
				t.Fatalf("with %d of the %d bytes of %s: got error %v, want one that names the file", length, len(whole), path, err)
			}
		}
		write(t, path, whole)
	}
}

func TestRefusesNonsense(t *testing.T) {
	files := writeAll(t)
	for name, tc := range map[string]struct{ path, content, wantErr string }{
		"no policy":         {files.Path(rootdir.CPUState), `{}`, "no policy"},
		"a vast CPU range":  {files.Path(rootdir.CPUState), `{"policyName":"static","entries":{"a":{"c":"0-4000000000"}}}`, "above 9999"},
		"memory in no zone": {files.Path(rootdir.MemoryState), `{"policyName":"Static","entries":{"a":{"c":[{"size":1}]}}}`, "in zones []"},
		"no device data":    {files.Path(rootdir.DeviceState), `{}`, "no Data"},
		"a runaway file":    {files.Path(rootdir.AdmittedPods), strings.Repeat(" ", maxBytes+1), "larger than 16 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			write(t, tc.path, []byte(tc.content))
			defer os.Remove(tc.path)
			if _, err := Read(t.Context(), files); err == nil || !strings.Contains(err.Error(), tc.wantErr) {
				t.Errorf("got error %v, want %q", err, tc.wantErr)
			}
		})
	}
}

// FuzzParse demands the same answer every time, since any other would make an idle agent write.
func FuzzParse(f *testing.F) {
	for _, seed := range []marshaler{admitted(f), cpu134, cpu136, cpu137, memory134, memory136, memory137, devices} {
		f.Add(marshal(f, seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		parse := func() (state State) {
			state.Admitted, _ = parseAdmitted(data)
			state.CPU, _ = parseCPU(data)
			state.Memory, _ = parseMemory(data)
			state.Devices, _ = parseDevices(data)
			return state
		}
		if diff := cmp.Diff(parse(), parse(), cmp.Comparer(cpuset.CPUSet.Equals)); diff != "" {
			t.Error(diff)
		}
	})
}
