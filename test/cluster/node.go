package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	cloudapi "k8s.io/cloud-provider/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"headroom.internal/headroom/internal/base/version"
	"headroom.internal/headroom/test/cluster/programs"
)

// NodeOptions describe a node. The zero value gives 16 CPUs, 32Gi and eight 1Gi pages, with default policies.
type NodeOptions struct {
	// Name defaults to node-1, node-2 and so on.
	Name   string
	Labels map[string]string
	Taints []v1.Taint
	// Machine defaults to UniformMachine(2).
	Machine Machine
	// Kubelet edits the configuration; see NUMA.
	Kubelet func(*KubeletConfig)
	// StaticPods in a namespace that does not exist get no mirror, and so are hidden from the API.
	StaticPods []*v1.Pod
	Devices    []Devices
	// DiskFull puts the node under disk pressure from the start.
	DiskFull bool
}

// A Node is a kubelet with its machine. The runtime and the device plugins outlive a restart of the kubelet.
type Node struct {
	Name    string
	Kubelet *Process
	// Port is the kubelet's, on 127.0.0.1.
	Port int
	// Dir holds the others: the kubelet's root directory, its configuration, and the parent of the machine's sys/.
	Dir, RootDir, ConfigFile, HostRoot string
	// Relay is the sidecar of the node's agents, once one has been started.
	Relay *Process

	cluster *Cluster
	labels  map[string]string
	taints  []v1.Taint
	machine Machine
	config  KubeletConfig
	runtime *containerRuntime
	devices map[v1.ResourceName]*devicePlugin
	// background ends when the node is removed.
	background context.Context
	cancel     context.CancelFunc
	services   sync.WaitGroup
}

// AddNodes starts several nodes at once.
func (c *Cluster) AddNodes(ctx context.Context, options ...NodeOptions) ([]*Node, error) {
	nodes := make([]*Node, len(options))
	group, ctx := errgroup.WithContext(ctx)
	for i, o := range options {
		o.Name = c.nodeName(o.Name)
		group.Go(func() (err error) {
			nodes[i], err = c.AddNode(ctx, o)
			return err
		})
	}
	return nodes, group.Wait()
}

// AddNode starts a node and waits until it can take pods, with its devices listed.
func (c *Cluster) AddNode(ctx context.Context, options NodeOptions) (*Node, error) {
	if err := programs.CheckSandbox(); err != nil {
		return nil, err
	}
	if c.options.NoControllers && options.DiskFull {
		return nil, errors.New("DiskFull needs the controllers, which taint the node")
	}
	// The folder is not named for the node, since the paths of its sockets must stay short.
	dir := filepath.Join(c.Dir, fmt.Sprint("n", c.serial("node folder")))
	n := &Node{
		Name: c.nodeName(options.Name), cluster: c, labels: options.Labels, taints: options.Taints,
		machine: options.Machine, devices: map[v1.ResourceName]*devicePlugin{},
		Dir: dir, RootDir: filepath.Join(dir, "root"), ConfigFile: filepath.Join(dir, "kubelet.json"), HostRoot: filepath.Join(dir, "host"),
	}
	if len(n.machine.Zones) == 0 {
		n.machine = UniformMachine(2)
		n.machine.AppArmor = options.Machine.AppArmor
	}
	n.background, n.cancel = context.WithCancel(c.background)
	c.mu.Lock()
	c.nodes = append(c.nodes, n)
	c.mu.Unlock()
	if err := n.start(ctx, options); err != nil {
		n.halt()
		return nil, fmt.Errorf("adding node %s: %w", n.Name, err)
	}
	return n, nil
}

func (c *Cluster) nodeName(name string) string {
	if name != "" {
		return name
	}
	return fmt.Sprint("node-", c.serial("node name"))
}

func (n *Node) start(ctx context.Context, options NodeOptions) error {
	path, err := programs.Kubelet.Path()
	if err != nil {
		return err
	}
	if n.Port, err = n.cluster.FreePort(); err != nil {
		return err
	}
	if err := n.writeFiles(options); err != nil {
		return err
	}
	if err := n.serveRuntime(); err != nil {
		return err
	}
	for i, devices := range options.Devices {
		plugin := newDevicePlugin(devices, filepath.Join(n.RootDir, "device-plugins"), fmt.Sprintf("sim%d.sock", i))
		n.devices[devices.Resource] = plugin
		n.services.Go(func() { plugin.run(n.background) })
	}
	url := loopbackURL("https", n.Port)
	n.Kubelet = n.cluster.newProcess(Command{
		Name: "kubelet-" + n.Name, Path: path, Args: []string{"--name=" + n.Name}, URL: url, Ready: n.ready,
		dir: n.Dir, sandboxed: true,
	})
	return n.Kubelet.Start(ctx)
}

func (n *Node) writeFiles(options NodeOptions) error {
	for _, dir := range []string{n.Dir, n.RootDir, filepath.Join(n.Dir, "static")} {
		if err := os.Mkdir(dir, 0o700); err != nil {
			return err
		}
	}
	kubeconfig, err := n.cluster.kubeconfig(n.cluster.credentials.adminToken)
	if err != nil {
		return err
	}
	n.config = n.defaultConfig()
	errs := []error{
		n.machine.writeSysfs(n.HostRoot),
		n.writeJSON("machine.json", n.machine.info()),
		n.write("kubeconfig", kubeconfig),
		n.write("serving.crt", n.cluster.credentials.cert),
		n.write("serving.key", n.cluster.credentials.key),
		n.Configure(options.Kubelet),
		n.SetDiskFull(options.DiskFull),
	}
	for _, pod := range options.StaticPods {
		errs = append(errs, n.AddStaticPod(pod))
	}
	return errors.Join(append(errs, filepath.WalkDir(n.Dir, func(path string, _ fs.DirEntry, err error) error {
		return cmp.Or(err, giveToKubelet(path))
	}))...)
}

func giveToKubelet(path string) error {
	uid, gid := programs.KubeletOwner()
	return os.Lchown(path, uid, gid)
}

// write replaces a file of the node's folder in one step, since the kubelet or an agent may be reading.
func (n *Node) write(name string, data []byte) error {
	draft, err := os.CreateTemp(n.Dir, ".draft")
	if err != nil {
		return err
	}
	_, err = draft.Write(data)
	if err := errors.Join(err, draft.Close(), giveToKubelet(draft.Name())); err != nil {
		return err
	}
	return os.Rename(draft.Name(), filepath.Join(n.Dir, name))
}

func (n *Node) writeJSON(name string, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return n.write(name, data)
}

// Object reads the node from the API.
func (n *Node) Object(ctx context.Context) (*v1.Node, error) {
	return n.cluster.Client.CoreV1().Nodes().Get(ctx, n.Name, metav1.GetOptions{})
}

// ready is nil once the kubelet serves, and the Node object shows all that was asked for.
func (n *Node) ready(ctx context.Context) error {
	if _, err := os.Stat(n.podResourcesSocket()); err != nil {
		return err
	}
	if err := n.serving(ctx); err != nil {
		return err
	}
	node, err := n.Object(ctx)
	if err != nil {
		return err
	}
	if err := n.initialise(ctx, node); err != nil {
		return err
	}
	conditions, taints := map[v1.NodeConditionType]bool{}, map[string]bool{}
	for _, condition := range node.Status.Conditions {
		conditions[condition.Type] = condition.Status == v1.ConditionTrue
	}
	for _, taint := range node.Spec.Taints {
		taints[taint.Key] = true
	}
	if !conditions[v1.NodeReady] || taints[v1.TaintNodeNotReady] || taints[v1.TaintNodeUnreachable] {
		return fmt.Errorf("not Ready, or still tainted: %v", node.Spec.Taints)
	}
	if n.diskFull() && !taints[v1.TaintNodeDiskPressure] {
		return errors.New("no disk pressure yet")
	}
	for _, plugin := range n.devices {
		if err := plugin.listedOn(node); err != nil {
			return err
		}
	}
	return nil
}

// initialise does a cloud controller's part for a node that has just registered: address, labels and taints.
func (n *Node) initialise(ctx context.Context, node *v1.Node) error {
	waiting := slices.IndexFunc(node.Spec.Taints, func(t v1.Taint) bool { return t.Key == cloudapi.TaintExternalCloudProvider })
	if waiting < 0 {
		return nil
	}
	node.Status.Addresses = []v1.NodeAddress{{Type: v1.NodeInternalIP, Address: loopback}}
	if err := n.cluster.Objects.Status().Update(ctx, node); err != nil {
		return err
	}
	maps.Copy(node.Labels, n.labels)
	node.Spec.Taints = append(slices.Delete(node.Spec.Taints, waiting, waiting+1), n.taints...)
	return n.cluster.Objects.Update(ctx, node)
}

// Remove ends the node's kubelet and deletes its Node object.
func (n *Node) Remove(ctx context.Context) error {
	n.halt()
	return client.IgnoreNotFound(n.cluster.Client.CoreV1().Nodes().Delete(ctx, n.Name, metav1.DeleteOptions{}))
}

func (n *Node) halt() {
	if n.Kubelet != nil {
		n.Kubelet.Kill()
	}
	n.cancel()
	n.services.Wait()
}

// AddBareNode creates a Ready node that is only an API object, whose pods are bound and never started.
// It suits a cluster with NoControllers, where nothing misses its heartbeat.
func (c *Cluster) AddBareNode(ctx context.Context, name string, labels map[string]string, allocatable v1.ResourceList) (*v1.Node, error) {
	node := &v1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{v1.LabelHostname: name, v1.LabelOSStable: "linux"}},
		Status: v1.NodeStatus{
			Conditions: []v1.NodeCondition{{Type: v1.NodeReady, Status: v1.ConditionTrue}},
			NodeInfo:   v1.NodeSystemInfo{OperatingSystem: "linux", KubeletVersion: version.Kubernetes},
		},
	}
	maps.Copy(node.Labels, labels)
	node.Status.Capacity = v1.ResourceList{v1.ResourcePods: resource.MustParse("110")}
	maps.Copy(node.Status.Capacity, allocatable)
	return c.Client.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{})
}
