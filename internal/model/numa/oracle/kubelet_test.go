package oracle

import (
	"context"
	"math/rand/v2"
	"reflect"
	"slices"
	"unsafe"

	"github.com/go-logr/logr"
	"google.golang.org/grpc"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/sets"
	pluginapi "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"
	kubeletconfig "k8s.io/kubernetes/pkg/kubelet/apis/config"
	"k8s.io/kubernetes/pkg/kubelet/checkpointmanager"
	"k8s.io/kubernetes/pkg/kubelet/cm/containermap"
	"k8s.io/kubernetes/pkg/kubelet/cm/cpumanager"
	cpustate "k8s.io/kubernetes/pkg/kubelet/cm/cpumanager/state"
	"k8s.io/kubernetes/pkg/kubelet/cm/devicemanager"
	"k8s.io/kubernetes/pkg/kubelet/cm/memorymanager"
	memorystate "k8s.io/kubernetes/pkg/kubelet/cm/memorymanager/state"
	"k8s.io/kubernetes/pkg/kubelet/cm/topologymanager"
	"k8s.io/kubernetes/pkg/kubelet/config"
	"k8s.io/kubernetes/pkg/kubelet/lifecycle"
	"k8s.io/utils/cpuset"
)

var (
	quiet = logr.Discard()
	ctx   = logr.NewContext(context.Background(), quiet)
)

// kubelet is the kubelet's four managers, wired as its container manager wires them.
//
// Starting them would write checkpoints, leak a goroutine and clear /var/lib/kubelet/device-plugins. So they are never
// started: their private fields are set instead, and all state stays in memory.
type kubelet struct {
	*node
	topology topologymanager.Manager
	devices  *devicemanager.ManagerImpl
	cpus     cpumanager.Manager
	memory   memorymanager.Manager
	active   []*v1.Pod
}

func field(object any, name string) reflect.Value {
	f := reflect.ValueOf(object).Elem().FieldByName(name)
	return reflect.NewAt(f.Type(), unsafe.Pointer(f.UnsafeAddr())).Elem()
}

func set(object any, name string, value any) {
	f := field(object, name)
	f.Set(reflect.ValueOf(value).Convert(f.Type()))
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func newKubelet(n *node, rng *rand.Rand) *kubelet {
	k := &kubelet{node: n}
	s := n.settings
	k.topology = must(topologymanager.NewManager(quiet, n.info.Topology, s.TopologyManagerPolicy, s.TopologyManagerScope, s.TopologyManagerPolicyOptions))
	k.startDevices(rng)
	k.startCPUs()
	k.startMemory()
	for _, provider := range []topologymanager.HintProvider{k.devices, k.cpus, k.memory} {
		set(provider, "activePods", func() []*v1.Pod { return k.active })
		set(provider, "sourcesReady", config.NewSourcesReady(func(sets.Set[string]) bool { return true }))
		set(provider, "containerMap", containermap.NewContainerMap())
		k.topology.AddHintProvider(quiet, provider)
	}
	return k
}

func (k *kubelet) startCPUs() {
	reservation := v1.ResourceList{v1.ResourceCPU: *resource.NewQuantity(int64(k.reservedCount), resource.DecimalSI)}
	k.cpus = must(cpumanager.NewManager(quiet, k.settings.CPUManagerPolicy, k.settings.CPUManagerPolicyOptions, 0, k.info, k.reserved, reservation, "", k.topology))
	state, policy := cpustate.NewMemoryState(quiet), field(k.cpus, "policy").Interface().(cpumanager.Policy)
	set(k.cpus, "state", state)
	check(policy.Start(quiet, state))
	if k.settings.CPUManagerPolicy == "static" {
		k.reserved = k.cpus.GetAllCPUs().Difference(policy.GetAllocatableCPUs(state))
	} else {
		k.reserved = cpuset.New()
	}
}

func (k *kubelet) startMemory() {
	reservation := v1.ResourceList{v1.ResourceMemory: *resource.NewQuantity(k.reservedMemory, resource.BinarySI)}
	byZone := []kubeletconfig.MemoryReservation{{NumaNode: int32(k.info.Topology[k.reservedMemoryZone].Id), Limits: reservation}}
	k.memory = must(memorymanager.NewManager(quiet, k.settings.MemoryManagerPolicy, k.info, reservation, byZone, "", k.topology))
	state := memorystate.NewMemoryState(quiet)
	set(k.memory, "state", state)
	check(field(k.memory, "policy").Interface().(memorymanager.Policy).Start(quiet, state))
}

func (k *kubelet) startDevices(rng *rand.Rand) {
	k.devices = &devicemanager.ManagerImpl{}
	for _, name := range []string{"endpoints", "allDevices", "healthyDevices", "unhealthyDevices", "allocatedDevices", "devicesToReuse"} {
		f := field(k.devices, name)
		f.Set(reflect.MakeMap(f.Type()))
	}
	held := field(k.devices, "podDevices")
	held.Set(reflect.New(held.Type().Elem()))
	byPod := field(held.Interface(), "devs")
	byPod.Set(reflect.MakeMap(byPod.Type()))
	var zones []int
	for _, zone := range k.info.Topology {
		zones = append(zones, zone.Id)
	}
	set(k.devices, "numaNodes", zones)
	set(k.devices, "topologyAffinityStore", k.topology)
	set(k.devices, "checkpointManager", noCheckpoints{})
	for _, pool := range k.pools {
		check(k.devices.PluginConnected(ctx, pool.name, &plugin{name: pool.name, rng: rand.New(rand.NewPCG(rng.Uint64(), 0))}))
		k.announce(pool)
	}
}

func (k *kubelet) announce(p *pool) {
	k.devices.PluginListAndWatchReceiver(quiet, p.name, &pluginapi.ListAndWatchResponse{Devices: p.devices})
}

// admit returns the reason for which the pod is rejected, or nothing.
func (k *kubelet) admit(pod *v1.Pod) string {
	k.active = append(k.active, pod)
	result := k.topology.Admit(ctx, &lifecycle.PodAdmitAttributes{Pod: pod, Operation: lifecycle.AddOperation})
	if !result.Admit {
		k.remove(pod)
	}
	return result.Reason
}

// allocateLate gives devices to the containers of a pod that was allocated as one, as their starts would.
func (k *kubelet) allocateLate(pod *v1.Pod) bool {
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		if k.devices.Allocate(ctx, pod, &c, lifecycle.AddOperation) != nil {
			return false
		}
	}
	return true
}

// start starts a pod's containers up to the given one, which frees the memory of the init containers before it.
func (k *kubelet) start(pod *v1.Pod, at int) {
	c := slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers)[at]
	k.cpus.AddContainer(quiet, pod, &c, string(pod.UID)+c.Name)
	k.memory.AddContainer(quiet, pod, &c, string(pod.UID)+c.Name)
}

// remove ends a pod. As in a kubelet, the managers collect what it held at the next admission.
func (k *kubelet) remove(pod *v1.Pod) {
	k.active = slices.DeleteFunc(k.active, func(p *v1.Pod) bool { return p == pod })
}

type noCheckpoints struct {
	checkpointmanager.CheckpointManager
}

func (noCheckpoints) CreateCheckpoint(string, checkpointmanager.Checkpoint) error { return nil }

// plugin is a device plugin that prefers devices at random, which keeps the kubelet's picks off Go's map order.
type plugin struct {
	pluginapi.DevicePluginClient
	name string
	rng  *rand.Rand
}

func (p *plugin) API() pluginapi.DevicePluginClient { return p }
func (p *plugin) Resource() string                  { return p.name }
func (p *plugin) SocketPath() string                { return p.name }

func (p *plugin) GetDevicePluginOptions(context.Context, *pluginapi.Empty, ...grpc.CallOption) (*pluginapi.DevicePluginOptions, error) {
	return &pluginapi.DevicePluginOptions{GetPreferredAllocationAvailable: true}, nil
}

func (p *plugin) GetPreferredAllocation(_ context.Context, in *pluginapi.PreferredAllocationRequest, _ ...grpc.CallOption) (*pluginapi.PreferredAllocationResponse, error) {
	request := in.ContainerRequests[0]
	ids := sets.List(sets.New(request.AvailableDeviceIDs...).Delete(request.MustIncludeDeviceIDs...))
	p.rng.Shuffle(len(ids), func(i, j int) { ids[i], ids[j] = ids[j], ids[i] })
	ids = slices.Concat(request.MustIncludeDeviceIDs, ids)[:request.AllocationSize]
	return &pluginapi.PreferredAllocationResponse{ContainerResponses: []*pluginapi.ContainerPreferredAllocationResponse{{DeviceIDs: ids}}}, nil
}

func (p *plugin) Allocate(context.Context, *pluginapi.AllocateRequest, ...grpc.CallOption) (*pluginapi.AllocateResponse, error) {
	return &pluginapi.AllocateResponse{ContainerResponses: []*pluginapi.ContainerAllocateResponse{{}}}, nil
}
