// Command simnode is the upstream kubelet, with its own admission handlers and resource managers,
// on an invented machine. Package cluster starts it in the node's folder, inside a user and mount
// namespace, and serves its container runtime and its devices.
//
// It is one file that imports nothing of the project, because package programs builds a copy of it.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"github.com/google/cadvisor/lib/model"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apiserver/pkg/util/feature"
	"k8s.io/component-helpers/resource"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/cmd/kubelet/app"
	"k8s.io/kubernetes/cmd/kubelet/app/options"
	cadvisortest "k8s.io/kubernetes/pkg/kubelet/cadvisor/testing"
	"k8s.io/kubernetes/pkg/kubelet/cm"
	"k8s.io/kubernetes/pkg/kubelet/kubeletconfig/configfiles"
	probetest "k8s.io/kubernetes/pkg/kubelet/prober/testing"
	"k8s.io/kubernetes/pkg/util/filesystem"
	"k8s.io/kubernetes/pkg/util/oom"
)

func main() {
	name := flag.String("name", "", "the node's name")
	klog.InitFlags(nil)
	flag.Parse()
	if err := run(context.Background(), *name); err != nil {
		fmt.Fprintln(os.Stderr, "simnode:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, name string) error {
	dir, err := os.Getwd()
	if err != nil {
		return err
	}
	if err := isolate(); err != nil {
		return err
	}
	host, err := readMachine()
	if err != nil {
		return err
	}
	loader, err := configfiles.NewFsLoader(&filesystem.DefaultFs{}, filepath.Join(dir, "kubelet.json"))
	if err != nil {
		return err
	}
	config, err := loader.Load(ctx)
	if err != nil {
		return err
	}
	if err := feature.DefaultMutableFeatureGate.SetFromMap(config.FeatureGates); err != nil {
		return err
	}

	flags := options.NewKubeletFlags()
	flags.HostnameOverride, flags.KubeConfig = name, filepath.Join(dir, "kubeconfig")
	flags.CloudProvider = "external" // otherwise the kubelet refuses loopback and asks DNS for its address
	flags.CertDirectory = filepath.Join(dir, "pki")
	server := &options.KubeletServer{KubeletFlags: *flags, KubeletConfiguration: *config}
	deps, err := app.UnsecuredDependencies(ctx, server, feature.DefaultFeatureGate)
	if err != nil {
		return err
	}
	deps.CAdvisorInterface, deps.ProbeManager, deps.OOMAdjuster = host, probes{}, oom.NewFakeOOMAdjuster()
	// This is the only call of ours that comes between the making of the container manager and its first use.
	wrap := sync.OnceFunc(func() { deps.ContainerManager = containerManager{deps.ContainerManager} })
	deps.OOMAdjuster.ApplyOOMScoreAdj = func(int, int) error { wrap(); return nil }
	return app.Run(ctx, server, deps, feature.DefaultFeatureGate)
}

// isolate puts the node's own folders in the places that the kubelet has fixed.
func isolate() error {
	users, err := os.ReadFile("/proc/self/uid_map")
	if err != nil {
		return err
	}
	if f := strings.Fields(string(users)); len(f) != 3 || f[1] == "0" || f[2] != "1" {
		return errors.New("refusing to run outside a user namespace that maps one ordinary user: a kubelet would change this machine's kernel settings")
	}
	for _, dir := range []string{"/var/lib", "/var/log"} {
		if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, ""); err != nil {
			return fmt.Errorf("mounting %s: %w", dir, err)
		}
	}
	if err := os.Mkdir("/var/lib/kubelet", 0o755); err != nil {
		return err
	}
	if err := syscall.Mount("root", "/var/lib/kubelet", "", syscall.MS_BIND, ""); err != nil {
		return fmt.Errorf("mounting /var/lib/kubelet: %w", err)
	}
	// The kubelet looks here for AppArmor. A kernel may have neither folder.
	for _, dir := range []string{"/sys/kernel/security", "/sys/module"} {
		if err := syscall.Mount("host"+dir, dir, "", syscall.MS_BIND, ""); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("mounting %s: %w", dir, err)
		}
	}
	return nil
}

// machine stands in for cAdvisor.
type machine struct {
	cadvisortest.Fake
	info model.MachineInfo
}

func readMachine() (*machine, error) {
	data, err := os.ReadFile("machine.json")
	if err != nil {
		return nil, err
	}
	m := &machine{}
	return m, json.Unmarshal(data, &m.info)
}

func (m *machine) MachineInfo(klog.Logger) (*model.MachineInfo, error) { return m.info.Clone(), nil }

func (m *machine) RootFsInfo() (model.FsInfo, error)                     { return disk(), nil }
func (m *machine) GetDirFsInfo(string) (model.FsInfo, error)             { return disk(), nil }
func (m *machine) ImagesFsInfo(context.Context) (model.FsInfo, error)    { return disk(), nil }
func (m *machine) ContainerFsInfo(context.Context) (model.FsInfo, error) { return disk(), nil }

func (m *machine) ContainerInfoV2(name string, _ model.RequestOptions) (map[string]model.ContainerInfo, error) {
	return map[string]model.ContainerInfo{name: {Stats: []*model.ContainerStats{{}}}}, nil
}

// disk is nearly full while a file named disk-full lies in the node's folder.
func disk() model.FsInfo {
	const size = 100 << 30
	free, inodes := uint64(90<<30), uint64(1e6)
	if _, err := os.Stat("disk-full"); err == nil {
		free = 1 << 30
	}
	return model.FsInfo{Capacity: size, Available: free, Usage: size - free, Inodes: &inodes, InodesFree: &inodes}
}

// containerManager lets a pod be resized. With no cgroups, upstream's panics when it reads the pod's present limits.
type containerManager struct{ cm.ContainerManager }

func (m containerManager) NewPodContainerManager() cm.PodContainerManager {
	return unlimitedPods{m.ContainerManager.NewPodContainerManager()}
}

type unlimitedPods struct{ cm.PodContainerManager }

// GetPodCgroupConfig answers as a cgroup that has the pod's CPU request and no limits.
func (unlimitedPods) GetPodCgroupConfig(pod *v1.Pod, _ v1.ResourceName) (*cm.ResourceConfig, error) {
	requests := resource.PodRequests(pod, resource.PodResourcesOptions{})
	return &cm.ResourceConfig{
		CPUShares: new(cm.MilliCPUToShares(requests.Cpu().MilliValue())),
		CPUPeriod: new(uint64(0)), CPUQuota: new(int64(-1)), Memory: new(int64(-1)),
	}, nil
}

// probes takes every running container for ready, since no process is there to answer a probe.
type probes struct{ probetest.FakeManager }

func (probes) UpdatePodStatus(_ context.Context, _ *v1.Pod, status *v1.PodStatus) {
	for _, containers := range [][]v1.ContainerStatus{status.InitContainerStatuses, status.ContainerStatuses} {
		for i := range containers {
			running := containers[i].State.Running != nil
			containers[i].Ready, containers[i].Started = running, &running
		}
	}
}
