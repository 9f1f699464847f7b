package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"google.golang.org/grpc"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	dra "k8s.io/kubelet/pkg/apis/dra/v1"
	registration "k8s.io/kubelet/pkg/apis/pluginregistration/v1"
)

// A DRADriver is one node's part of a DRA driver. It refuses every claim that has a configuration.
type DRADriver struct {
	dra.UnimplementedDRAPluginServer
	registration.UnimplementedRegistrationServer
	// Broken makes every NodePrepareResources call fail, while the devices stay listed.
	Broken atomic.Bool

	name       string
	cluster    *Cluster
	registered func()
}

// StartDRADriver registers a driver with the node's kubelet, and lists that many devices in a ResourceSlice.
func (n *Node) StartDRADriver(ctx context.Context, name string, devices int) (*DRADriver, error) {
	registered := make(chan struct{})
	d := &DRADriver{name: name, cluster: n.cluster, registered: sync.OnceFunc(func() { close(registered) })}
	// The kubelet must not find the socket before it may use it.
	draft := filepath.Join(n.RootDir, "plugins_registry", ".dra.sock")
	listener, err := listen(draft)
	if err != nil {
		return nil, err
	}
	server := grpc.NewServer()
	dra.RegisterDRAPluginServer(server, d)
	registration.RegisterRegistrationServer(server, d)
	context.AfterFunc(n.background, server.Stop)
	n.services.Go(func() { _ = server.Serve(listener) })
	if err := os.Rename(draft, filepath.Join(filepath.Dir(draft), "dra.sock")); err != nil {
		return nil, err
	}
	if err := Poll(ctx, "the kubelet to register "+name, func(context.Context) error {
		select {
		case <-registered:
			return nil
		default:
			return errors.New("not yet")
		}
	}); err != nil {
		return nil, err
	}

	slice := &resourcev1.ResourceSlice{ObjectMeta: metav1.ObjectMeta{Name: n.Name + "-" + name}, Spec: resourcev1.ResourceSliceSpec{
		Driver: name, NodeName: &n.Name, Pool: resourcev1.ResourcePool{Name: n.Name, ResourceSliceCount: 1},
	}}
	for i := range devices {
		slice.Spec.Devices = append(slice.Spec.Devices, resourcev1.Device{Name: fmt.Sprint("dev", i)})
	}
	return d, n.cluster.Objects.Create(ctx, slice)
}

// GetInfo names no endpoint, so the kubelet calls the driver on the socket of its registration.
func (d *DRADriver) GetInfo(context.Context, *registration.InfoRequest) (*registration.PluginInfo, error) {
	return &registration.PluginInfo{Type: registration.DRAPlugin, Name: d.name, SupportedVersions: []string{dra.DRAPluginService}}, nil
}

// NotifyRegistrationStatus is the kubelet's answer.
func (d *DRADriver) NotifyRegistrationStatus(_ context.Context, status *registration.RegistrationStatus) (*registration.RegistrationStatusResponse, error) {
	if status.PluginRegistered {
		d.registered()
	}
	return &registration.RegistrationStatusResponse{}, nil
}

// NodePrepareResources is called before each pod's sandbox is made.
func (d *DRADriver) NodePrepareResources(ctx context.Context, request *dra.NodePrepareResourcesRequest) (*dra.NodePrepareResourcesResponse, error) {
	if d.Broken.Load() {
		return nil, errors.New("device fell off the bus")
	}
	response := &dra.NodePrepareResourcesResponse{Claims: map[string]*dra.NodePrepareResourceResponse{}}
	for _, named := range request.Claims {
		claim, err := d.cluster.Client.ResourceV1().ResourceClaims(named.Namespace).Get(ctx, named.Name, metav1.GetOptions{})
		if err != nil {
			return nil, err
		}
		response.Claims[named.Uid] = &dra.NodePrepareResourceResponse{}
		if len(claim.Spec.Devices.Config) > 0 {
			response.Claims[named.Uid].Error = "unknown configuration"
		}
	}
	return response, nil
}

// NodeUnprepareResources always succeeds.
func (d *DRADriver) NodeUnprepareResources(_ context.Context, request *dra.NodeUnprepareResourcesRequest) (*dra.NodeUnprepareResourcesResponse, error) {
	response := &dra.NodeUnprepareResourcesResponse{Claims: map[string]*dra.NodeUnprepareResourceResponse{}}
	for _, claim := range request.Claims {
		response.Claims[claim.Uid] = &dra.NodeUnprepareResourceResponse{}
	}
	return response, nil
}
