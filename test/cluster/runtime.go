package cluster

import (
	"context"
	"fmt"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	v1 "k8s.io/api/core/v1"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
	critest "k8s.io/cri-api/pkg/apis/testing"
	fakecri "k8s.io/cri-client/pkg/fake"
	kubelettypes "k8s.io/kubelet/pkg/types"

	"headroom.internal/headroom/test/objects"
)

// An Exit is how a container ends.
type Exit struct {
	Code   int32
	Reason string
}

// The usual ends of a container.
var (
	Completed = Exit{Reason: "Completed"}
	OOMKilled = Exit{Code: 137, Reason: "OOMKilled"}
)

// exits has the images whose containers end as soon as they start. Any other runs until it is stopped.
var exits = map[string]Exit{objects.CompletingImage: Completed, objects.OOMKilledImage: OOMKilled}

func init() {
	critest.FakePodSandboxIPs = []string{loopback} // upstream's could be somebody's real address
}

// containerRuntime is upstream's fake, which runs nothing, with containers that can exit.
type containerRuntime struct {
	*fakecri.RemoteRuntime
	// delayedStops maps a pod's UID to a channel that is closed once its containers may stop.
	delayedStops sync.Map
	// resized maps the ID of each container that has been resized to its *cri.ContainerResources.
	resized  sync.Map
	handlers atomic.Pointer[[]*cri.RuntimeHandler]
}

func (n *Node) runtimeSocket() string { return filepath.Join(n.Dir, "cri.sock") }

func (n *Node) serveRuntime() error {
	r := &containerRuntime{RemoteRuntime: fakecri.NewFakeRemoteRuntime()}
	r.RuntimeService.FakeStatus = &cri.RuntimeStatus{Conditions: []*cri.RuntimeCondition{
		{Type: cri.RuntimeReady, Status: true}, {Type: cri.NetworkReady, Status: true},
	}}
	r.ImageService.SetFakeImageSize(1) // the kubelet refuses an image of no size
	// Eviction never sees the disk without an image filesystem.
	r.ImageService.SetFakeFilesystemUsage([]*cri.FilesystemUsage{{
		FsId: &cri.FilesystemIdentifier{Mountpoint: "/"}, UsedBytes: &cri.UInt64Value{}, InodesUsed: &cri.UInt64Value{},
	}})
	listener, err := listen(n.runtimeSocket())
	if err != nil {
		return err
	}
	server := grpc.NewServer()
	cri.RegisterRuntimeServiceServer(server, r)
	cri.RegisterImageServiceServer(server, r)
	n.runtime = r
	n.services.Go(func() { _ = server.Serve(listener) })
	context.AfterFunc(n.background, server.Stop)
	return nil
}

// CreateContainer gives each container a log path, which the fake leaves empty. With a container, the kubelet
// removes every file whose name begins with that path: for an empty one, all of its working folder.
func (r *containerRuntime) CreateContainer(ctx context.Context, request *cri.CreateContainerRequest) (*cri.CreateContainerResponse, error) {
	response, err := r.RemoteRuntime.CreateContainer(ctx, request)
	r.RuntimeService.Lock()
	defer r.RuntimeService.Unlock()
	if container, ok := r.RuntimeService.Containers[response.GetContainerId()]; ok {
		container.LogPath = filepath.Join(request.SandboxConfig.LogDirectory, request.Config.LogPath)
	}
	return response, err
}

func (r *containerRuntime) StartContainer(ctx context.Context, request *cri.StartContainerRequest) (*cri.StartContainerResponse, error) {
	response, err := r.RemoteRuntime.StartContainer(ctx, request)
	r.RuntimeService.Lock()
	defer r.RuntimeService.Unlock()
	if container, ok := r.RuntimeService.Containers[request.ContainerId]; ok {
		image := container.Image.GetUserSpecifiedImage()
		if exit, ok := exits[image]; ok {
			exit.end(container)
		} else if image == objects.HungryImage && starved(container.LinuxResources) {
			OOMKilled.end(container)
		}
	}
	return response, err
}

// starved tells of a small memory limit or, with none, of no request, which a runtime sees only in the OOM score.
func starved(resources *cri.LinuxContainerResources) bool {
	if limit := resources.GetMemoryLimitInBytes(); limit > 0 {
		return limit < 200*Mi
	}
	return resources.GetOomScoreAdj() >= 999
}

func (r *containerRuntime) UpdateContainerResources(ctx context.Context, request *cri.UpdateContainerResourcesRequest) (*cri.UpdateContainerResourcesResponse, error) {
	if request.Linux.GetCpuShares() > 0 { // the CPU manager's calls set only the cpuset
		r.resized.Store(request.ContainerId, &cri.ContainerResources{Linux: request.Linux})
	}
	return r.RemoteRuntime.UpdateContainerResources(ctx, request)
}

// ContainerStatus reports a container's new size, without which the pod's status would keep the old one.
func (r *containerRuntime) ContainerStatus(ctx context.Context, request *cri.ContainerStatusRequest) (*cri.ContainerStatusResponse, error) {
	response, err := r.RemoteRuntime.ContainerStatus(ctx, request)
	if resources, ok := r.resized.Load(request.ContainerId); ok && err == nil {
		response.Status.Resources = resources.(*cri.ContainerResources)
	}
	return response, err
}

func (r *containerRuntime) StopContainer(ctx context.Context, request *cri.StopContainerRequest) (*cri.StopContainerResponse, error) {
	var uid string
	r.RuntimeService.Lock()
	if container, ok := r.RuntimeService.Containers[request.ContainerId]; ok {
		uid = container.Labels[kubelettypes.KubernetesPodUIDLabel]
	}
	r.RuntimeService.Unlock()
	if allowed, ok := r.delayedStops.Load(uid); ok {
		select {
		case <-allowed.(chan struct{}):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return r.RemoteRuntime.StopContainer(ctx, request)
}

// DelayStop makes a running pod slow to stop: once deleted, it stays in Terminating until finish is called.
// Its grace period should be longer than the delay.
func (n *Node) DelayStop(pod *v1.Pod) (finish func()) {
	uid, allowed := string(pod.UID), make(chan struct{})
	n.runtime.delayedStops.Store(uid, allowed)
	return sync.OnceFunc(func() {
		n.runtime.delayedStops.Delete(uid)
		close(allowed)
	})
}

// Status is called every few seconds, which is the time to empty the fake's endless record of calls.
func (r *containerRuntime) Status(ctx context.Context, request *cri.StatusRequest) (*cri.StatusResponse, error) {
	r.RuntimeService.Lock()
	r.RuntimeService.Called = nil
	r.RuntimeService.Unlock()
	response, err := r.RemoteRuntime.Status(ctx, request)
	if handlers := r.handlers.Load(); err == nil && handlers != nil {
		response.RuntimeHandlers = *handlers
	}
	return response, err
}

// SetRuntimeHandlers makes the runtime list these handlers, where it lists none at first. Its kubelet takes some
// seconds to notice.
func (n *Node) SetRuntimeHandlers(handlers ...*cri.RuntimeHandler) {
	n.runtime.handlers.Store(&handlers)
}

func (e Exit) end(container *critest.FakeContainer) {
	container.State, container.FinishedAt = cri.ContainerState_CONTAINER_EXITED, time.Now().UnixNano()
	container.ExitCode, container.Reason = e.Code, e.Reason
}

// ExitContainer ends a running container of a pod on this node.
func (n *Node) ExitContainer(pod *v1.Pod, name string, exit Exit) error {
	service := n.runtime.RuntimeService
	service.Lock()
	defer service.Unlock()
	for _, container := range service.Containers {
		if container.Labels[kubelettypes.KubernetesPodUIDLabel] == string(pod.UID) &&
			container.Metadata.Name == name && container.State == cri.ContainerState_CONTAINER_RUNNING {
			exit.end(container)
			return nil
		}
	}
	return fmt.Errorf("node %s runs no container %s of pod %s", n.Name, name, pod.Name)
}
