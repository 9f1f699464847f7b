package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/grpclog"
	v1 "k8s.io/api/core/v1"
	deviceplugin "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"
)

// Devices are what one device plugin offers.
type Devices struct {
	Resource v1.ResourceName
	List     []Device
	// FailAllocate makes every Allocate call fail, while the devices look healthy.
	FailAllocate bool
	// OnAllocate is given the IDs of each Allocate call, which lasts until it returns.
	OnAllocate func(ids []string)
}

// A Device belongs to one NUMA zone, to several, or to none.
type Device struct {
	// ID is "dev" and the device's index, unless set.
	ID        string
	Zones     []int64
	Unhealthy bool
}

// DevicesIn has one healthy device for each zone listed: 0, 0, 1 gives two in the first zone and one in the second.
func DevicesIn(resource v1.ResourceName, zones ...int64) Devices {
	devices := Devices{Resource: resource}
	for _, zone := range zones {
		devices.List = append(devices.List, Device{Zones: []int64{zone}})
	}
	return devices
}

// UpdateDevices changes a plugin's devices, their health or its fault, and tells the kubelet.
func (n *Node) UpdateDevices(resource v1.ResourceName, edit func(*Devices)) error {
	p, ok := n.devices[resource]
	if !ok {
		return fmt.Errorf("node %s has no device plugin for %s", n.Name, resource)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	edit(&p.devices)
	close(p.changed)
	p.changed = make(chan struct{})
	return nil
}

// SetDeviceHealth changes the health of the device at an index of the plugin's list.
func (n *Node) SetDeviceHealth(resource v1.ResourceName, index int, healthy bool) error {
	return n.UpdateDevices(resource, func(d *Devices) { d.List[index].Unhealthy = !healthy })
}

type devicePlugin struct {
	deviceplugin.UnimplementedDevicePluginServer
	dir, socket string

	mu      sync.Mutex
	devices Devices
	changed chan struct{}
	// watchers counts the kubelet's open streams.
	watchers int
}

func newDevicePlugin(devices Devices, dir, socket string) *devicePlugin {
	devices.List = slices.Clone(devices.List)
	return &devicePlugin{dir: dir, socket: socket, devices: devices, changed: make(chan struct{})}
}

func init() {
	// gRPC would warn of each attempt to reach a kubelet that is not up yet.
	grpclog.SetLoggerV2(grpclog.NewLoggerV2(io.Discard, io.Discard, os.Stderr))
}

// run registers with each kubelet that starts. An attempt fails, rightly, while there is none.
func (p *devicePlugin) run(ctx context.Context) {
	for ctx.Err() == nil {
		_ = p.serveOneKubelet(ctx)
		pause(ctx, 100*time.Millisecond)
	}
}

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

func (p *devicePlugin) serveOneKubelet(ctx context.Context) error {
	listener, err := listen(filepath.Join(p.dir, p.socket))
	if err != nil {
		return err
	}
	defer listener.Close()
	server := grpc.NewServer()
	defer server.Stop()
	deviceplugin.RegisterDevicePluginServer(server, p)
	go func() { _ = server.Serve(listener) }()

	kubelet, err := dial(filepath.Join(p.dir, filepath.Base(deviceplugin.KubeletSocket)))
	if err != nil {
		return err
	}
	defer kubelet.Close()
	devices, _, _ := p.state()
	_, err = deviceplugin.NewRegistrationClient(kubelet).Register(ctx,
		&deviceplugin.RegisterRequest{Version: deviceplugin.Version, Endpoint: p.socket, ResourceName: string(devices.Resource)})
	if err != nil {
		return err
	}
	// The connection leaves its state when that kubelet ends.
	kubelet.WaitForStateChange(ctx, connectivity.Ready)
	return nil
}

func (p *devicePlugin) state() (devices Devices, changed <-chan struct{}, watched bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	devices = p.devices
	devices.List = slices.Clone(devices.List)
	return devices, p.changed, p.watchers > 0
}

func (p *devicePlugin) addWatchers(n int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.watchers += n
}

// listedOn is nil once the running kubelet has the devices and the Node object counts them.
func (p *devicePlugin) listedOn(node *v1.Node) error {
	devices, _, watched := p.state()
	total := len(devices.List)
	healthy := len(slices.DeleteFunc(devices.List, func(d Device) bool { return d.Unhealthy }))
	capacity, allocatable := node.Status.Capacity[devices.Resource], node.Status.Allocatable[devices.Resource]
	if !watched || capacity.Value() != int64(total) || allocatable.Value() != int64(healthy) {
		return fmt.Errorf("%s is not listed yet", devices.Resource)
	}
	return nil
}

func (p *devicePlugin) GetDevicePluginOptions(context.Context, *deviceplugin.Empty) (*deviceplugin.DevicePluginOptions, error) {
	return &deviceplugin.DevicePluginOptions{}, nil
}

func (p *devicePlugin) ListAndWatch(_ *deviceplugin.Empty, stream deviceplugin.DevicePlugin_ListAndWatchServer) error {
	p.addWatchers(1)
	defer p.addWatchers(-1)
	for {
		devices, changed, _ := p.state()
		response := &deviceplugin.ListAndWatchResponse{}
		for i, device := range devices.List {
			response.Devices = append(response.Devices, device.describe(i))
		}
		if err := stream.Send(response); err != nil {
			return err
		}
		select {
		case <-changed:
		case <-stream.Context().Done():
			return nil
		}
	}
}

func (d Device) describe(index int) *deviceplugin.Device {
	device := &deviceplugin.Device{ID: cmp.Or(d.ID, fmt.Sprint("dev", index)), Health: deviceplugin.Healthy}
	if d.Unhealthy {
		device.Health = deviceplugin.Unhealthy
	}
	if len(d.Zones) > 0 {
		device.Topology = &deviceplugin.TopologyInfo{}
	}
	for _, zone := range d.Zones {
		device.Topology.Nodes = append(device.Topology.Nodes, &deviceplugin.NUMANode{ID: zone})
	}
	return device
}

func (p *devicePlugin) Allocate(_ context.Context, request *deviceplugin.AllocateRequest) (*deviceplugin.AllocateResponse, error) {
	devices, _, _ := p.state()
	if devices.FailAllocate {
		return nil, errors.New("device fell off the bus")
	}
	response := &deviceplugin.AllocateResponse{}
	for _, container := range request.ContainerRequests {
		if devices.OnAllocate != nil {
			devices.OnAllocate(container.DevicesIds)
		}
		response.ContainerResponses = append(response.ContainerResponses, &deviceplugin.ContainerAllocateResponse{})
	}
	return response, nil
}
