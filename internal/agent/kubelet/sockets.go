// Package kubelet asks a kubelet for its settings, pods and resources, over its sockets and its HTTPS port.
package kubelet

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	podresourcesapi "k8s.io/kubelet/pkg/apis/podresources/v1"
	podsapi "k8s.io/kubelet/pkg/apis/pods/v1alpha1"

	"headroom.internal/headroom/internal/agent/rootdir"
)

const maxMessageBytes = 64 << 20

// ErrNoPodsAPI means that nothing serves the Pods API, as is the default before 1.37.
var ErrNoPodsAPI = errors.New("the kubelet serves no Pods API")

// Resources is a connection to the pod-resources API.
type Resources struct {
	conn *grpc.ClientConn
	api  pureReads
}

// pureReads are the calls of the pod-resources API that change nothing in the kubelet. List must never be among them.
// It makes the device manager rebuild its set of allocated devices, which drops any whose Allocate call is still
// in flight, so that a second pod can be given the same device (kubernetes/kubernetes#137534).
type pureReads interface {
	Get(context.Context, *podresourcesapi.GetPodResourcesRequest, ...grpc.CallOption) (*podresourcesapi.GetPodResourcesResponse, error)
	GetAllocatableResources(context.Context, *podresourcesapi.AllocatableResourcesRequest, ...grpc.CallOption) (*podresourcesapi.AllocatableResourcesResponse, error)
}

// DialResources prepares a connection, which is made on first use.
func DialResources(dir rootdir.Dir) (*Resources, error) {
	conn, err := dial(dir, rootdir.ResourcesSocket)
	if err != nil {
		return nil, err
	}
	return &Resources{conn: conn, api: podresourcesapi.NewPodResourcesListerClient(conn)}, nil
}

// Close ends the connection.
func (r *Resources) Close() {
	_ = r.conn.Close()
}

// IsActive is false for a pod that the kubelet has dropped, and whenever the call fails. Older kubelets, such as 1.34,
// also answer for a pod that has ended but is not yet deleted.
func (r *Resources) IsActive(ctx context.Context, pod types.NamespacedName) bool {
	_, err := r.api.Get(ctx, &podresourcesapi.GetPodResourcesRequest{PodNamespace: pod.Namespace, PodName: pod.Name})
	return err == nil
}

// ListPods asks the Pods API. From 1.37 the call fails until a starting kubelet has taken all its pods back.
func ListPods(ctx context.Context, dir rootdir.Dir, podLevelResources bool) ([]Pod, error) {
	conn, err := dial(dir, rootdir.PodsSocket)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	list, err := podsapi.NewPodsClient(conn).ListPods(ctx, &podsapi.ListPodsRequest{})
	if code := status.Code(err); code == codes.Unavailable || code == codes.Unimplemented {
		return nil, ErrNoPodsAPI
	} else if err != nil {
		return nil, fmt.Errorf("listing pods: %w", err)
	}
	pods := make([]Pod, len(list.GetPods()))
	for i, data := range list.GetPods() {
		var pod v1.Pod
		if err := pod.Unmarshal(data); err != nil {
			return nil, fmt.Errorf("decoding a pod: %w", err)
		}
		pods[i] = summarize(&pod, podLevelResources)
	}
	return pods, nil
}

func dial(dir rootdir.Dir, socket rootdir.Entry) (*grpc.ClientConn, error) {
	return grpc.NewClient("passthrough:///localhost",
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
			return dir.Dial(ctx, socket)
		}),
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: time.Second, Multiplier: 1, MaxDelay: time.Second},
			MinConnectTimeout: 10 * time.Second,
		}),
		// A fixed window spares both sides the pings with which gRPC would measure a local socket.
		grpc.WithStaticStreamWindowSize(1<<20),
		grpc.WithStaticConnWindowSize(1<<20),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxMessageBytes)))
}
