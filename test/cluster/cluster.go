package cluster

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"headroom.internal/headroom/test/cluster/programs"
)

// LogsVariable names the environment variable that, set to a folder, makes Close copy every log there.
const LogsVariable = "HEADROOM_CLUSTER_LOGS"

// Options are a cluster's settings. The zero value gives a control plane with controllers and no scheduler.
type Options struct {
	// NoControllers leaves out the controller manager, so that nodes may be bare API objects.
	NoControllers bool
	// EmulatedVersion, such as "1.34", makes the control plane behave as that release.
	EmulatedVersion string
	// LostNodeAfter is how long a silent node stays Ready: 50 seconds by default. A short time can
	// also lose a healthy node on a busy machine; Node.Lose cannot.
	LostNodeAfter time.Duration
	// APIServerArgs and ControllerArgs follow the built-in flags.
	APIServerArgs, ControllerArgs []string
	// ProgramDir, if set, holds Headroom's programs ready built, such as another release's.
	// Start them with Admin, since the manifests are still this checkout's.
	ProgramDir string
}

// A Cluster is safe for concurrent use.
type Cluster struct {
	// Dir holds all of the cluster's files. Root is the top of the checkout.
	Dir, Root string

	// Kubeconfig is the file of an administrator. Config and the clients are the same user's, with no rate limit.
	Kubeconfig string
	Config     *rest.Config
	Client     kubernetes.Interface
	Dynamic    dynamic.Interface
	// Objects reads and writes built-in and unstructured objects of any kind, with no cache.
	Objects client.WithWatch

	// Controllers is nil with Options.NoControllers.
	Etcd, APIServer, Controllers *Process

	options     Options
	credentials credentials
	janitor     *janitor
	rejections  rejectionLog
	// prober is kept because client-go forgets a transport that nobody holds, but leaves its connections open.
	prober *http.Client
	// background ends when the cluster closes.
	background context.Context
	cancel     context.CancelFunc

	installing sync.Mutex
	installed  map[string]*v1.PodTemplateSpec

	mu        sync.Mutex
	closed    bool
	serials   map[string]int
	processes []*Process
	nodes     []*Node
	ports     []*os.File
}

// Start returns a cluster whose API server is ready. The context bounds only the start.
func Start(ctx context.Context, options Options) (*Cluster, error) {
	c, err := newCluster(options)
	if err != nil {
		return nil, err
	}
	if err := c.startControlPlane(ctx); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

func newCluster(options Options) (*Cluster, error) {
	root, err := programs.Root()
	if err != nil {
		return nil, err
	}
	janitor, err := startJanitor()
	if err != nil {
		return nil, err
	}
	c := &Cluster{
		Dir: janitor.dir, Root: root, options: options, janitor: janitor,
		serials: map[string]int{}, installed: map[string]*v1.PodTemplateSpec{},
	}
	c.background, c.cancel = context.WithCancel(context.Background())
	return c, nil
}

// Close ends every process and removes every file.
func (c *Cluster) Close() error {
	c.cancel() // first, so that no process starts after the list is taken
	c.mu.Lock()
	again := c.closed
	c.closed = true
	processes, nodes, ports := c.processes, c.nodes, c.ports
	c.mu.Unlock()
	if again {
		return nil
	}
	for _, p := range slices.Backward(processes) {
		p.Kill()
	}
	for _, n := range nodes {
		n.halt()
	}
	for _, port := range ports {
		port.Close()
	}
	var keepErr error
	if dir := os.Getenv(LogsVariable); dir != "" {
		keepErr = os.CopyFS(filepath.Join(dir, filepath.Base(c.Dir)), os.DirFS(filepath.Join(c.Dir, "logs")))
	}
	return errors.Join(keepErr, c.janitor.finish())
}

// Processes lists every process that the cluster has started, running or not.
func (c *Cluster) Processes() []*Process {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.processes)
}

// WriteFile puts the data in a new private file of the cluster, whose name ends as given, and returns its path.
func (c *Cluster) WriteFile(name string, data []byte) (string, error) {
	path := filepath.Join(c.Dir, fmt.Sprintf("%d-%s", c.serial("file"), name))
	return path, os.WriteFile(path, data, 0o600)
}

// serial counts from 1 for each kind of thing.
func (c *Cluster) serial(kind string) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.serials[kind]++
	return c.serials[kind]
}
