package cluster

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubeletv1beta1 "k8s.io/kubelet/config/v1beta1"
)

// KubeletConfig is upstream's configuration file.
type KubeletConfig = kubeletv1beta1.KubeletConfiguration

// NUMA sets a topology policy and scope, with static CPUs and memory. On the default machine it leaves
// 7 CPUs in each zone.
func NUMA(policy, scope string) func(*KubeletConfig) {
	return func(k *KubeletConfig) {
		k.TopologyManagerPolicy, k.TopologyManagerScope = policy, scope
		k.CPUManagerPolicy, k.ReservedSystemCPUs = "static", "0,4"
		k.MemoryManagerPolicy = "Static"
		k.ReservedMemory = []kubeletv1beta1.MemoryReservation{{Limits: v1.ResourceList{v1.ResourceMemory: resource.MustParse(evictionMemory)}}}
	}
}

// SingleNUMANode is the commonest strict setting.
var SingleNUMANode = NUMA("single-numa-node", "container")

const evictionMemory = "100Mi"

func (n *Node) defaultConfig() KubeletConfig {
	seconds := func(s int) metav1.Duration { return metav1.Duration{Duration: time.Duration(s) * time.Second} }
	config := KubeletConfig{
		TypeMeta: metav1.TypeMeta{APIVersion: kubeletv1beta1.SchemeGroupVersion.String(), Kind: "KubeletConfiguration"},

		// As on a real node, callers show a token and need the right to a subresource of the Node.
		Address: loopback, Port: int32(n.Port), HealthzPort: new(int32(0)),
		TLSCertFile: filepath.Join(n.Dir, "serving.crt"), TLSPrivateKeyFile: filepath.Join(n.Dir, "serving.key"),

		StaticPodPath:            filepath.Join(n.Dir, "static"),
		VolumePluginDir:          filepath.Join(n.Dir, "volumes"),
		ContainerRuntimeEndpoint: "unix://" + n.runtimeSocket(),

		// Nothing of the real machine is the kubelet's to manage.
		FeatureGates:  map[string]bool{"KubeletInUserNamespace": true},
		CgroupsPerQOS: new(false), EnforceNodeAllocatable: []string{"none"}, FailCgroupV1: new(false), FailSwapOn: new(false),
		MakeIPTablesUtilChains: new(false), ResolverConfig: new(""), ClusterDNS: []string{loopback},
		ContainerLogMonitorInterval: new(seconds(24 * 3600)), // there are no logs to rotate

		EvictionHard:                     map[string]string{"memory.available": evictionMemory, "nodefs.available": "10%"},
		EvictionPressureTransitionPeriod: seconds(1),
		NodeStatusUpdateFrequency:        seconds(2),
		NodeStatusReportFrequency:        seconds(300),
		FileCheckFrequency:               seconds(2),
	}
	if lost := n.cluster.options.LostNodeAfter; lost > 0 {
		config.NodeLeaseDurationSeconds = int32(max(1, lost/time.Second)) // renewed four times in that span
	}
	return config
}

// serving tells a restarted kubelet from the Ready condition that its predecessor left.
func (n *Node) serving(ctx context.Context) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(loopback, strconv.Itoa(n.Port)))
	if err != nil {
		return err
	}
	return conn.Close()
}

func (n *Node) podResourcesSocket() string {
	return filepath.Join(n.RootDir, "pod-resources", "kubelet.sock")
}

// dial connects lazily to a gRPC socket.
func dial(socket string) (*grpc.ClientConn, error) {
	return grpc.NewClient("unix://"+socket, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithIdleTimeout(0))
}

// listen replaces a socket with one that the kubelet's user can reach.
func listen(socket string) (net.Listener, error) {
	if err := os.RemoveAll(socket); err != nil {
		return nil, err
	}
	listener, err := net.Listen("unix", socket)
	if err != nil {
		return nil, err
	}
	if err := giveToKubelet(socket); err != nil {
		listener.Close()
		return nil, err
	}
	return listener, nil
}
