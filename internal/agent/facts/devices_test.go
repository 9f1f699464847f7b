package facts

import (
	"encoding/json"
	"strconv"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"
	podresourcesapi "k8s.io/kubelet/pkg/apis/podresources/v1"

	"headroom.internal/headroom/internal/agent/kubelet"
	"headroom.internal/headroom/internal/agent/machine"
	"headroom.internal/headroom/internal/agent/rootdir"
	"headroom.internal/headroom/pkg/apis/nodefacts/v1alpha1"
)

func TestDeviceCensus(t *testing.T) {
	const nic = "x.io/nic"
	type devices = map[string][]int32
	type groups = []v1alpha1.DeviceGroup
	type moment struct {
		listed, held          devices
		registered            []string
		capacity, allocatable int64
	}
	zone0, zone1 := []int32{0}, []int32{1}
	allWell := moment{listed: devices{"a": zone0, "b": zone0, "c": zone1}, registered: []string{"a", "b", "c"}, capacity: 3, allocatable: 3}
	for name, tc := range map[string]struct {
		history      []moment
		want         groups
		wantUnplaced int32
		wantHeld     []v1alpha1.HeldDevices
	}{
		"one, several or no zones, before the Node shows them": {
			history:  []moment{{listed: devices{"a": zone0, "b": {0, 1}, "c": nil}, held: devices{"b": {0, 1}}}},
			want:     groups{{Healthy: 1}, {Zones: zone0, Healthy: 1}, {Zones: []int32{0, 1}, Healthy: 1}},
			wantHeld: []v1alpha1.HeldDevices{{Resource: nic, Zones: []int32{0, 1}, Healthy: 1}},
		},
		"a device that fails keeps its zone": {
			history: []moment{allWell, {listed: devices{"a": zone0, "b": zone0}, registered: []string{"a", "b"}, capacity: 3}},
			want:    groups{{Zones: zone0, Healthy: 2}, {Zones: zone1, Unhealthy: 1}},
		},
		"a device that was never healthy has no place, unless it is held": {
			history:      []moment{{listed: devices{"a": zone0}, held: devices{"c": zone1}, registered: []string{"a"}, capacity: 3}},
			want:         groups{{Zones: zone0, Healthy: 1}, {Zones: zone1, Unhealthy: 1}},
			wantUnplaced: 1,
			wantHeld:     []v1alpha1.HeldDevices{{Resource: nic, Zones: zone1, Unhealthy: 1}},
		},
		"a dead plugin leaves the checkpoint and the Node as they were": {
			history: []moment{allWell, {registered: allWell.registered, capacity: 3, allocatable: 3}},
			want:    groups{{Zones: zone0, Unhealthy: 2}, {Zones: zone1, Unhealthy: 1}},
		},
		"a plugin that died before the agent started": {
			history:      []moment{{registered: allWell.registered, capacity: 3}},
			wantUnplaced: 3,
		},
		"a device that is removed is forgotten": {
			history: []moment{allWell, {listed: devices{"a": zone0, "b": zone0}, registered: []string{"a", "b"}, capacity: 2}},
			want:    groups{{Zones: zone0, Healthy: 2}},
		},
		"one removed and one failed cannot be told apart": {
			history:      []moment{allWell, {listed: devices{"a": zone0}, registered: []string{"a"}, capacity: 2}},
			want:         groups{{Zones: zone0, Healthy: 1}},
			wantUnplaced: 1,
		},
		"devices with an empty topology are healthy though never listed": {
			history: []moment{{registered: []string{"a", "b"}, capacity: 2, allocatable: 2}},
			want:    groups{{Healthy: 2}},
		},
		"one with an empty topology among others": {
			history: []moment{{listed: devices{"a": zone0}, registered: []string{"a", "b"}}},
			want:    groups{{Healthy: 1}, {Zones: zone0, Healthy: 1}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			// The last moment comes twice: with nothing changed, nothing may change.
			last := tc.history[len(tc.history)-1]
			var census deviceCensus
			for i, m := range append(tc.history, last) {
				o := &observation{pods: []kubelet.Pod{{UID: "pod"}}}
				o.allocatable.Devices = machine.Devices{nic: m.listed}
				o.state.Devices.Registered = map[v1.ResourceName][]string{nic: m.registered}
				o.state.Devices.Pods = map[types.UID]machine.Devices{"pod": {nic: m.held}, "ended": {nic: {"stale": zone0}}}
				got := census.take(o, &v1.Node{Status: v1.NodeStatus{
					Capacity:    v1.ResourceList{nic: *resource.NewQuantity(m.capacity, resource.DecimalSI)},
					Allocatable: v1.ResourceList{nic: *resource.NewQuantity(m.allocatable, resource.DecimalSI)},
				}})
				if i < len(tc.history)-1 {
					continue
				}
				if diff := cmp.Diff([]v1alpha1.DevicePool{{Resource: nic, Groups: tc.want, Unplaced: tc.wantUnplaced}}, got); diff != "" {
					t.Error(diff)
				}
				if diff := cmp.Diff(tc.wantHeld, census.held(machine.Devices{nic: m.held})); diff != "" {
					t.Error(diff)
				}
			}
		})
	}
}

func TestLongListOfDevicesIsAskedForLessOften(t *testing.T) {
	k := newScripted(t)
	node := &v1.Node{Status: v1.NodeStatus{NodeInfo: v1.NodeSystemInfo{KubeletVersion: "v1.34.0"}}}
	offer := func(count int) {
		var devices []*podresourcesapi.ContainerDevices
		for id := range count {
			devices = append(devices, &podresourcesapi.ContainerDevices{ResourceName: "x.io/memory", DeviceIds: []string{strconv.Itoa(id)}})
		}
		k.edit(func() { k.devices = devices })
	}
	expect := func(want int32, why string) {
		t.Helper()
		spec, err := k.reader.Read(t.Context(), node)
		must(t, err)
		if got := spec.Devices[0].Groups[0].Healthy; got != want {
			t.Errorf("%s: got %d devices, want %d", why, got, want)
		}
	}
	offer(10_000)
	expect(10_000, "at first")
	offer(9000)
	expect(10_000, "too soon to ask again")
	k.clock.Step(5 * time.Second)
	expect(9000, "after a while")
	offer(8)
	k.write(k.dir.Path(rootdir.DeviceState), json.RawMessage(`{"Data":{}}`))
	expect(8, "with a new checkpoint")
	offer(7)
	expect(7, "a short list")
}
